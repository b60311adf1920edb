#include "report/diff/diff_formats.h"
#include "report/formats/json_parts.h"

namespace pmp {
namespace {

Json side_json(const Diff::Side& side) {
  return {{"files", side.sources},
          {"samples", side.samples},
          {"effective", known_if(!side.weights, side.effective)},
          {"seconds", known_if(side.timed, side.seconds)}};
}

}  // namespace

Bytes write_diff_json(Diff& diff, const Style& /*style*/) {
  Json rows = Json::array();
  for (const Diff::Line& line : diff.lines) {
    if (rows.size() == diff.options.limit) break;
    const Difference& difference = line.difference;
    Json json = json_of(line.label);
    json.update({{"before", difference.before},
                 {"after", difference.after},
                 {"low", known_if(diff.has_intervals(), difference.interval.low)},
                 {"high", known_if(diff.has_intervals(), difference.interval.high)},
                 {"verdict", name_of(difference.verdict)},
                 {"detectable", known_if(diff.has_intervals(), difference.detectable)},
                 {"before_s", known_if(diff.before.timed, difference.before * diff.before.seconds)},
                 {"after_s", known_if(diff.after.timed, difference.after * diff.after.seconds)}});
    rows.push_back(std::move(json));
  }
  return text_of({{"format_version", kJsonVersion},
                  {"mode", diff.wall ? "wall" : "cpu"},
                  {"before", side_json(diff.before)},
                  {"after", side_json(diff.after)},
                  {"same_within", diff.same_within},
                  {"detectable", known_if(diff.has_intervals(), diff.detectable)},
                  {"rows", std::move(rows)},
                  {"warnings", json_of(diff.warnings)}});
}

}  // namespace pmp
