#include <algorithm>

#include "report/diff/diff_formats.h"
#include "report/formats/json_parts.h"

namespace pmp {
namespace {

Json side_json(const Diff::Side& side, const RunSet& runs, bool has_times) {
  return {{"files", side.sources},
          {"samples", side.samples},
          {"effective", known_if(!side.weights, side.effective)},
          {"seconds", known_if(side.timed, side.seconds)},
          {"duration_s", known_if(has_times, runs.duration())}};
}

Json difference_json(const Difference& difference, bool has_intervals) {
  return {{"before", difference.before},
          {"after", difference.after},
          {"low", known_if(has_intervals, difference.interval.low)},
          {"high", known_if(has_intervals, difference.interval.high)},
          {"verdict", name_of(difference.verdict)}};
}

Json difference_json(const std::optional<Difference>& difference) {
  return difference ? difference_json(*difference, true) : Json();
}

Json line_json(const Diff& diff, const Diff::Part& part, const Diff::Line& line) {
  const auto with_times = [&](const Difference& difference) {
    Json json = difference_json(difference, diff.has_intervals());
    json.update({{"detectable", known_if(diff.has_intervals(), difference.detectable)},
                 {"before_s", known_if(diff.before.timed, difference.before * part.before.seconds())},
                 {"after_s", known_if(diff.after.timed, difference.after * part.after.seconds())},
                 {"after_scaled_s", known_if(diff.after.timed, part.seconds_after(difference.after))}});
    return json;
  };
  Json json = json_of(line.label);
  json.update({{"short_name", line.label.short_name()}, {"own", line.label.own}});
  json.update(with_times(line.difference));
  json["total"] = with_times(line.total);
  return json;
}

Json lines_json(const Diff& diff, const Diff::Part& part, const std::vector<Diff::Line>& lines) {
  Json rows = Json::array();
  for (const Diff::Line& line : lines) {
    if (rows.size() == diff.options.limit) break;
    rows.push_back(line_json(diff, part, line));
  }
  return rows;
}

Json phase_json(const Diff& diff, const Diff::Part& part) {
  Json json{{"name", part.phase}};
  for (size_t run = 0; run < part.ranges.size(); ++run) {
    json[run < part.before.runs.size() ? "before" : "after"].push_back(
        {{"from_s", to_seconds(part.ranges[run].from)}, {"to_s", to_seconds(part.ranges[run].to)}});
  }
  json.update({{"cpu_per_s", difference_json(part.cpu)},
               {"cpu_s", difference_json(part.length)},
               {"rows", lines_json(diff, part, part.lines)}});
  return json;
}

Json finding_json(const Diff& diff, const Diff::Finding& finding) {
  const Diff::Part& part = *finding.part;
  const bool is_length = finding.line == nullptr;
  const Difference shares = is_length ? Difference{part.share_before, part.share_after} : finding.line->judged_shares();
  const Difference judged = is_length ? part.length.value_or(Difference{}) : finding.line->judged();
  return {{"name", is_length ? part.phase : finding.line->label.name},
          {"short_name", is_length ? part.phase : finding.line->label.short_name()},
          {"phase", &part == &diff.whole() ? Json() : Json(part.phase)},
          {"basis", is_length ? "phase_length" : name_of(part.basis)},
          {"verdict", name_of(judged.verdict)},
          {"before", shares.before},
          {"after", shares.after}};
}

}  // namespace

Bytes write_diff_json(Diff& diff, const Style& /*style*/) {
  const Diff::Part& whole = diff.whole();
  Json changes = Json::array();
  for (const Diff::Finding& finding : diff.findings) changes.push_back(finding_json(diff, finding));
  Json phases = Json::array();
  for (size_t i = 1; i < diff.parts.size(); ++i) phases.push_back(phase_json(diff, diff.parts[i]));
  return text_of({{"format_version", kJsonVersion},
                  {"mode", diff.wall ? "wall" : "cpu"},
                  {"before", side_json(diff.before, whole.before, whole.cpu.has_value())},
                  {"after", side_json(diff.after, whole.after, whole.cpu.has_value())},
                  {"same_within", diff.same_within},
                  {"detectable", known_if(diff.has_intervals(), diff.detectable)},
                  {"cpu_per_s", difference_json(whole.cpu)},
                  {"changes", std::move(changes)},
                  {"rows", lines_json(diff, whole, diff.lines)},
                  {"phases", std::move(phases)},
                  {"warnings", json_of(diff.warnings)}});
}

}  // namespace pmp
