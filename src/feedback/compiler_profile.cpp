#include "feedback/compiler_profile.h"

#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/units.h"
#include "feedback/fingerprints.h"
#include "feedback/sha256.h"
#include "report/checks/codes.h"

namespace pmp {
namespace {

/// Below this a compiler would take most of the hot code for code that never runs.
constexpr uint64_t kFewestForCompiler = 100;
constexpr uint64_t kEnoughForCompiler = 2000;

struct SampledModule {
  Id id = 0;
  uint64_t count = 0;
  ModuleSamples samples;
  std::map<Id, uint64_t> by_location;
};

bool is_wanted(const Catalog::Module& module, const std::vector<std::string>& include) {
  const std::string name(base_name(module.path));
  return include.empty() ? module.executable : std::any_of(include.begin(), include.end(), [&](const auto& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 || name.starts_with(pattern + ".");
  });
}

/// The one with most samples first.
std::vector<SampledModule> sampled_modules(const Summary& summary) {
  const Catalog& catalog = summary.profile.catalog;
  std::vector<SampledModule> modules(catalog.modules.size());
  for (size_t i = 0; i < modules.size(); ++i) modules[i].id = static_cast<Id>(i);
  for (const StackTotal& stack : summary.stacks) {
    const std::vector<Id> path = catalog.locations_of(stack.stack);
    if (path.empty()) continue;
    const double samples = ratio(stack.weight * static_cast<double>(summary.samples), summary.weight);
    const Catalog::Location& leaf = catalog.locations[path.back()];
    modules[leaf.module].count += stack.count;
    modules[leaf.module].by_location[path.back()] += stack.count;
    modules[leaf.module].samples.own[leaf.address] += samples;
    for (size_t i = 0; i + 1 < path.size(); ++i) {
      const Catalog::Location& caller = catalog.locations[path[i]];
      if (caller.scanned) continue;
      auto& callees = modules[caller.module].samples.calls[caller.address];
      if (i + 2 == path.size() && leaf.module == caller.module) callees[leaf.address] += samples;
    }
  }
  std::erase_if(modules, [&](const SampledModule& module) {
    return module.count == 0 || !is_wanted(catalog.modules[module.id], summary.view.options().include);
  });
  std::stable_sort(modules.begin(), modules.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
  return modules;
}

/// GCC 12 looks at the counts of an inlined copy only if it has inlined that call again by the time it reads the
/// profile, which is early. So that the rest are not lost, they also count for the function itself.
void add_inlined_copies(const InstanceCounts& instance, SampleProfile& profile) {
  for (const auto& [call, copy] : instance.inlined) {
    if (copy.total() == 0) continue;
    InstanceCounts& function = profile[call.second];
    function.add(copy);
    const InstanceCounts* first = &copy;
    while (!first->inlined.empty() &&
           (first->lines.empty() || first->inlined.begin()->first.first < first->lines.begin()->first)) {
      first = &first->inlined.begin()->second;
    }
    function.entries += std::max<uint64_t>(first->lines.begin()->second.count, 1);
    add_inlined_copies(copy, profile);
  }
}

class ProfileMaker {
 public:
  ProfileMaker(const Summary& summary, Compiler compiler, const SearchPaths& paths)
      : summary_(summary),
        recording_(summary.profile),
        catalog_(recording_.catalog),
        compiler_(compiler),
        paths_(paths) {}

  CompilerProfile make() {
    const std::vector<SampledModule> modules = usable_modules();
    for (const SampledModule& module : modules) {
      try {
        add(module);
      } catch (const Error& error) {
        // A shell that started the program counts as a program too.
        if (&module == modules.data()) throw;
        warn(warning::kUnknownFrames, "Left out of the profile: {}.", error.what());
      }
    }
    Manifest& manifest = result_.manifest;
    require_samples(manifest.samples, "with a line in " + manifest.modules[0].name);
    judge();
    if (compiler_ == Compiler::gcc) {
      for (const auto& [symbol, function] : SampleProfile(counts_)) add_inlined_copies(function, counts_);
    }
    result_.content = compiler_ == Compiler::gcc ? write_afdo(counts_) : write_llvm_sample(counts_);
    manifest.format = compiler_ == Compiler::gcc ? "afdo" : "llvm-sample";
    manifest.sha256 = sha256_of(result_.content);
    manifest.arch = arch_->name;
    manifest.notes = recording_.facts.list(fact::kNote);
    manifest.from_seconds = to_seconds(summary_.from);
    manifest.to_seconds = to_seconds(summary_.from + summary_.duration);
    manifest.recorded_samples = summary_.samples;
    std::stable_sort(manifest.functions.begin(), manifest.functions.end(),
                     [](const auto& a, const auto& b) { return a.samples > b.samples; });
    return std::move(result_);
  }

 private:
  template <typename... Args>
  void warn(WarningCode code, fmt::format_string<Args...> format, Args&&... args) {
    result_.warnings.push_back({code, fmt::format(format, std::forward<Args>(args)...)});
  }

  void require_samples(uint64_t count, const std::string& where) const {
    if (count >= kFewestForCompiler) return;
    fail(
        "too few samples for a compiler: {} {}, and it needs at least {}, or better {}; sample for longer or with a "
        "higher --rate",
        with_commas(count), where, kFewestForCompiler, with_commas(10 * kEnoughForCompiler));
  }

  std::vector<SampledModule> usable_modules() {
    if (recording_.facts.has(fact::kImported))
      fail("{} is an imported profile, which has no addresses to make a compiler's from; record with pmp",
           recording_.source);
    if (recording_.is_wall())
      fail("a recording in wall mode would tell the compiler that waiting is hot code; record with --mode cpu");
    require_samples(summary_.samples, "in all");
    arch_ = arch_named(recording_.facts.text(fact::kArch));
    if (arch_ == nullptr)
      fail(
          "{} has no addresses of one CPU, which a compiler's profile is made from; use a recording of one build that "
          "pmp made",
          recording_.source);
    if (!summary_.view.options().exclude.empty())
      fail("--exclude would tell the compiler that code is cold when it is not; leave it out");
    paths_.check();
    std::vector<SampledModule> modules = sampled_modules(summary_);
    if (!modules.empty()) return modules;
    fail("no sample is in {}; name the library that is to be optimised with --include, as --by module lists it",
         summary_.view.options().include.empty() ? "the program's own code" : "a module that --include names");
  }

  std::unique_ptr<Binary> open(const SampledModule& sampled) const {
    const Catalog::Module& module = catalog_.modules[sampled.id];
    const std::string_view name = base_name(module.path);
    if (module.executable) paths_.check_executable(module.path, {arch_, 0, {}, module.build_id});
    auto binary = Binary::of_recording(module, *arch_, paths_);
    // Without a build ID, the evidence is that the addresses still have the lines that were recorded.
    const auto agrees = [&](const std::pair<const Id, uint64_t>& entry) {
      const Catalog::Location& location = catalog_.locations[entry.first];
      const std::vector<SourceFrame> frames = binary->frames_at(location.address);
      return location.frames[0].line == 0 || (!frames.empty() && frames[0].line == location.frames[0].line);
    };
    if (!binary || (module.build_id.empty() && binary->dwarf() != nullptr &&
                    !std::all_of(sampled.by_location.begin(), sampled.by_location.end(), agrees))) {
      fail("cannot find the build of {} that was recorded (build ID {}); give it with {}", name,
           module.build_id.empty() ? "none" : module.build_id, module.executable ? "--exe" : "--sysroot");
    }
    if (binary->dwarf() == nullptr)
      fail("{} has no line tables; build it with -g and record again, or give its unstripped copy with --exe", name);
    return binary;
  }

  void add(const SampledModule& sampled) {
    const std::unique_ptr<Binary> binary = open(sampled);
    const std::string module = catalog_.module_name(sampled.id);
    std::map<std::tuple<std::string, std::string, uint32_t>, uint64_t> samples;
    std::set<std::string> names;
    for (const auto& [location, count] : sampled.by_location) {
      const uint64_t address = catalog_.locations[location].address;
      uint64_t own = count;
      if (binary->module().symbols().covering({address}) == nullptr) continue;
      for (const SourceFrame& frame : binary->frames_at(address)) {
        if (frame.declared_line == 0) break;
        samples[{*names.insert(printable(frame.name)).first, frame.declared_file, frame.declared_line}] +=
            std::exchange(own, 0);
      }
    }
    const size_t functions_before = counts_.size();
    add_counts(*binary, sampled.samples, compiler_, counts_);
    if (samples.empty() || counts_.size() == functions_before) {
      fail(
          "{} has no line tables that say where its sampled functions begin; build it with -g, and with clang also "
          "-fdebug-info-for-profiling",
          module);
    }
    result_.manifest.modules.push_back({module, binary->module().head().build_id});
    Fingerprints prints(*binary, names);
    for (const std::string& name : names) {
      for (const Fingerprints::Function* function : prints.named(name)) {
        const auto count = samples.find({name, function->path, function->line});
        if (count == samples.end()) continue;
        Fingerprint print = function->print;
        print.source = prints.source_of(*function, print.lines);
        result_.manifest.functions.push_back({name, function->symbol, module, printable(base_name(function->path)),
                                              function->line, count->second, std::move(print)});
        result_.manifest.samples += count->second;
      }
    }
    const uint64_t address = sampled.samples.own.begin()->first;
    const std::string producer = binary->dwarf()->producer_at({address});
    if (!producer.empty() && contains(producer, "clang") != (compiler_ == Compiler::clang)) {
      warn(warning::kOtherCompiler,
           "{} was built by another compiler than this profile is for, so less of it will fit. {}", module,
           compiler_ == Compiler::clang ? "For GCC, write FILE.afdo." : "For clang, write FILE.prof.");
    }
  }

  void judge() {
    const uint64_t used = result_.manifest.samples;
    const auto worth = static_cast<uint64_t>(std::llround(summary_.independent * ratio(used, summary_.samples)));
    if (worth < kEnoughForCompiler) {
      warn(warning::kFewSamples,
           "The compiler's profile rests on {}, so it will take lukewarm code for cold. Aim for {}.",
           plural(worth, "independent sample"), with_commas(10 * kEnoughForCompiler));
    }
    if (used < summary_.samples / 2) {
      warn(warning::kMostlyElsewhere,
           "Only {} of the samples are in the compiler's profile. To optimise a library, name it with --include.",
           format_percent(ratio(used, summary_.samples)));
    }
  }

  const Summary& summary_;
  const Profile& recording_;
  const Catalog& catalog_;
  Compiler compiler_;
  const SearchPaths& paths_;
  const Arch* arch_ = nullptr;
  SampleProfile counts_;
  CompilerProfile result_;
};

}  // namespace

CompilerProfile make_compiler_profile(const Summary& summary, Compiler compiler, const SearchPaths& paths) {
  return ProfileMaker(summary, compiler, paths).make();
}

}  // namespace pmp
