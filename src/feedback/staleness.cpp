#include "feedback/staleness.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/units.h"
#include "feedback/fingerprints.h"
#include "feedback/sha256.h"
#include "report/checks/codes.h"

namespace pmp {
namespace {

using Verdict = Staleness::Verdict;

Manifest manifest_of(const std::string& profile) {
  const auto content = read_file(profile);
  if (!content) fail("cannot read {}: {}; give the .prof or .afdo file that pmp wrote", profile, errno_text(errno));
  const std::string path = Manifest::path_for(profile);
  const auto text = read_file(path);
  if (!text)
    fail("cannot read {}: {}; pmp writes it beside a .prof or .afdo file, so keep them together", path,
         errno_text(errno));
  try {
    Manifest manifest = Manifest::parse(*text);
    if (manifest.sha256 == sha256_of(*content)) return manifest;
  } catch (const FormatError& error) {
    fail("{} is not a manifest: {}; write the profile again with pmp report", path, error.what());
  }
  fail("{} is not the profile that its manifest describes: its hash differs; write both again with pmp report",
       profile);
}

/// Other optimisations drop some places and bring others to light. An edit moves them, and so does both.
bool has_same_places(const Fingerprint& before, const Fingerprint& after) {
  constexpr size_t kOneIn = 10;
  const auto shared = static_cast<size_t>(std::count_if(
      before.places.begin(), before.places.end(), [&](const auto& place) { return after.places.contains(place); }));
  const size_t fewer = std::min(before.places.size(), after.places.size());
  return fewer - shared <= fewer / kOneIn;
}

void compare_function(Staleness::Function& function, Fingerprints& prints) {
  const ProfiledFunction& old = function.profiled;
  std::vector<const Fingerprints::Function*> candidates = prints.named(old.name);
  // The compiler finds a function by its symbol, which changes with its parameters.
  std::erase_if(candidates, [&](const auto* each) {
    return each->symbol != old.symbol && each->symbol.starts_with("_Z") && old.symbol.starts_with("_Z");
  });
  const auto in_other_file = [&](const auto* each) { return printable(base_name(each->path)) != old.file; };
  if (!std::all_of(candidates.begin(), candidates.end(), in_other_file)) std::erase_if(candidates, in_other_file);
  for (const Fingerprints::Function* candidate : candidates) {
    const std::string source =
        old.fingerprint.source.empty() ? "" : prints.source_of(*candidate, old.fingerprint.lines);
    function.by_source = !source.empty();
    const bool same =
        function.by_source ? source == old.fingerprint.source : has_same_places(old.fingerprint, candidate->print);
    function.verdict = same ? Verdict::matches : Verdict::changed;
    if (same) return;
  }
}

}  // namespace

Staleness::Staleness(std::string profile_path, const SearchPaths& paths)
    : profile(std::move(profile_path)), exe(paths.exe), manifest(manifest_of(profile)) {
  paths.check();
  const std::unique_ptr<Binary> binary = Binary::given(paths);
  if (!binary || binary->dwarf() == nullptr)
    fail("{} has no line tables; build it with -g, or give its unstripped copy or --debug-dir", exe);
  const auto named = std::find_if(manifest.modules.begin(), manifest.modules.end(),
                                  [&](const Manifest::Module& each) { return each.name == base_name(exe); });
  const Manifest::Module& module = named == manifest.modules.end() ? manifest.modules[0] : *named;
  same_build = !module.build_id.empty() && module.build_id == binary->module().head().build_id;

  std::set<std::string> names;
  for (const ProfiledFunction& function : manifest.functions) {
    if (function.module != module.name) continue;
    names.insert(function.name);
    functions.push_back({function});
  }
  Fingerprints prints(*binary, names);
  uint64_t by_lines = 0;
  for (Function& function : functions) {
    compare_function(function, prints);
    samples += function.profiled.samples;
    matching += function.verdict == Verdict::matches ? function.profiled.samples : 0;
    by_lines += function.verdict != Verdict::missing && !function.by_source ? function.profiled.samples : 0;
  }
  if (by_lines > 0 && !same_build) {
    warnings.push_back(
        {warning::kNoSource,
         fmt::format("For {} of the samples the source was missing or newer than the binary, now or when "
                     "the profile was written. They were judged by line tables, which miss small edits "
                     "and vary with the compiler's flags. Run pmp where the program is built.",
                     format_percent(ratio(by_lines, samples)))});
  }
}

}  // namespace pmp
