#include <fmt/format.h>

#include <array>

#include "base/units.h"
#include "feedback/staleness.h"
#include "report/formats/json_parts.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

using Verdict = Staleness::Verdict;

std::string_view word_for(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kWords{"matches", "changed", "missing"};
  return kWords[static_cast<size_t>(verdict)];
}

Bytes write_staleness_text(const StalenessReport& report, const Style& style) {
  const auto& [staleness, limit] = report;
  constexpr size_t kShown = 10;
  std::string rows;
  size_t stale = 0;
  for (const auto& [function, verdict, by_source] : staleness.functions) {
    if (verdict == Verdict::matches || ++stale > limit.value_or(kShown)) continue;
    rows += fmt::format("{:>7}   {}   {}   {}:{}\n", format_percent(ratio(function.samples, staleness.samples)),
                        word_for(verdict), padded(abbreviate(function.name, 60), 24), function.file, function.line);
  }
  std::string text = style.bold(printable(fmt::format("{} against {} · {}", staleness.profile, staleness.exe,
                                                      plural(staleness.samples, "sample")))) +
                     "\n\n";
  if (stale > 0) text += style.dim("samples   state     function") + "\n" + rows + "\n";
  text += topic_line(
      "coverage",
      fmt::format("{} of the samples are in functions that still match · {} of {} stale{}",
                  format_percent(staleness.coverage()), stale, plural(staleness.functions.size(), "function"),
                  staleness.same_build ? " · this is the build that was profiled" : ""),
      style);
  for (const std::string& note : staleness.manifest.notes) text += topic_line("note", note, style);
  return text + warning_lines(staleness.warnings, style);
}

Bytes write_staleness_json(const StalenessReport& report, const Style& /*style*/) {
  const auto& [staleness, limit] = report;
  Json json{{"format_version", kJsonVersion},
            {"profile", staleness.profile},
            {"exe", staleness.exe},
            {"same_build", staleness.same_build},
            {"coverage", staleness.coverage()},
            {"samples", {{"total", staleness.samples}, {"matching", staleness.matching}}},
            {"functions", staleness.functions.size()},
            {"stale", Json::array()},
            {"warnings", json_of(staleness.warnings)}};
  for (const auto& [function, verdict, by_source] : staleness.functions) {
    if (verdict == Verdict::matches || json["stale"].size() == limit) continue;
    json["stale"].push_back({{"name", function.name},
                             {"file", function.file},
                             {"line", function.line},
                             {"samples", function.samples},
                             {"share", ratio(function.samples, staleness.samples)},
                             {"state", word_for(verdict)},
                             {"judged_by", by_source ? "source" : "line-tables"}});
  }
  return text_of(json);
}

}  // namespace

const Writers<const StalenessReport>& staleness_writers() {
  static const Writers<const StalenessReport> writers{
      {formats::kTable, write_staleness_text},
      {formats::kJson, write_staleness_json},
  };
  return writers;
}

}  // namespace pmp
