// The documents of -f json are all written here, so that the library's header is compiled once.

#include <cmath>
#include <nlohmann/json.hpp>

#include "report/diff.h"
#include "report/dump.h"
#include "report/formats/formats.h"
#include "report/model/remark_text.h"
#include "report/model/truncation.h"
#include "report/plan.h"

namespace pmp {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

Bytes text_of(const Json& document) { return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

double microseconds(double time) { return std::round(time / 100) / 10; }
double microseconds(Nanos time) { return microseconds(static_cast<double>(time)); }

Json known_if(bool known, double value) { return known ? Json(value) : Json(); }

Json json_of(const Estimate& estimate, const Profile& profile) {
  Json json{{"count", estimate.count},
            {"share", estimate.share},
            {"low", known_if(estimate.has_interval(), estimate.interval.low)},
            {"high", known_if(estimate.has_interval(), estimate.interval.high)},
            {"seconds", known_if(profile.is_timed(), estimate.seconds)},
            {"effective", known_if(estimate.has_interval(), estimate.effective)}};
  if (profile.has_weights() && !profile.is_timed()) json["weight"] = estimate.seconds;
  return json;
}

Json json_of(const Catalog::Thread& thread) {
  return {{"pid", thread.pid}, {"tid", thread.tid}, {"name", thread.name}};
}

Json json_of(const Label& label) {
  Json json{{"name", label.name}, {"module", label.module}, {"file", nullptr}, {"line", nullptr}};
  if (!label.file.empty()) {
    json["file"] = base_name(label.file);
    json["path"] = label.file;
  }
  if (label.line != 0) json["line"] = label.line;
  if (!label.function.empty()) json["function"] = label.function;
  return json;
}

Json json_of(const Histogram& holds) {
  return {{"p50", microseconds(holds.quantile(0.5))},  {"p90", microseconds(holds.quantile(0.9))},
          {"p99", microseconds(holds.quantile(0.99))}, {"p999", microseconds(holds.quantile(0.999))},
          {"max", microseconds(holds.max())},          {"total", microseconds(holds.total())}};
}

Json json_of(const std::vector<Warning>& warnings) {
  Json json = Json::array();
  for (const Warning& warning : warnings) json.push_back({{"code", warning.code}, {"message", warning.message}});
  return json;
}

Json rows_of(const Report& report, const Summary& summary) {
  Json rows = Json::array();
  for (const Row* row : report.sorted(summary)) {
    if (rows.size() == report.options.limit) break;
    Json json = json_of(row->label);
    if (row->thread) json["thread"] = json_of(summary.profile.catalog.threads[*row->thread]);
    json["rank"] = row->rank == 0 ? Json() : Json(row->rank);
    json["self"] = json_of(row->self, summary.profile);
    json["total"] = json_of(row->total, summary.profile);
    if (summary.profile.knows_blocked()) json["blocked_share"] = row->blocked;
    rows.push_back(std::move(json));
  }
  return rows;
}

Json target_of(const Facts& facts) {
  const char* other_kind = facts.has(fact::kRuns) ? "merged" : "imported";
  Json target{{"kind", facts.has(fact::kKind) ? facts.name(fact::kKind) : other_kind},
              {"arch", facts.text(fact::kArch)}};
  if (facts.has(fact::kStubNotes)) target["notes"] = describe_remarks(facts, fact::kStubNotes);
  for (const auto each : {fact::kProgram, fact::kAddress, fact::kEnding, fact::kStub}) {
    if (facts.has(each)) target[std::string(each.key)] = facts.text(each);
  }
  if (facts.has(fact::kPid)) target["pid"] = facts.number(fact::kPid);
  if (facts.has(fact::kExitStatus)) target["exit_status"] = facts.number(fact::kExitStatus);
  if (facts.has(fact::kLowestKilohertz)) {
    target["cpu_khz"] = {{"min", facts.number(fact::kLowestKilohertz)}, {"max", facts.number(fact::kHighestKilohertz)}};
  }
  return target;
}

Json stops_of(const Report& report) {
  const Summary& summary = report.summary;
  const Tally& tally = summary.tally;
  const Facts& facts = summary.profile.facts;
  Json stops{{"count", tally.holds.count()},
             {"held_share", tally.held_share(summary.duration)},
             {"estimated", report.holds_are_estimated()},
             {"hold_us", json_of(tally.holds)},
             {"histogram", Json::array()}};
  for (const Histogram::Bar& bar : tally.holds.bars()) {
    stops["histogram"].push_back(
        {{"from_us", microseconds(bar.from)}, {"to_us", microseconds(bar.to)}, {"count", bar.count}});
  }
  for (size_t cause = 0; cause < tally.by_cause.size(); ++cause) {
    stops["by_cause"][std::string(name_of(static_cast<StopCause>(cause)))] = tally.by_cause[cause];
  }
  if (const auto& longest = tally.longest) {
    stops["longest"] = {
        {"hold_us", microseconds(longest->length)},
        {"at_s", to_seconds(longest->time)},
        {"cause", name_of(longest->cause)},
        {"thread",
         longest->thread == Stop::kAllThreads ? Json() : json_of(summary.profile.catalog.threads[longest->thread])}};
  }
  if (facts.has(fact::kStopMethod)) {
    stops["method"] = facts.name(fact::kStopMethod);
    stops["reason"] = describe_stop_reason(facts);
  }
  if (const auto bytes = link_bytes_per_sample(summary.profile)) stops["bytes_per_sample"] = *bytes;
  stops["calls"] = {{"restarted", facts.count(fact::kRestarted)},
                    {"interrupted", facts.count(fact::kInterrupted)},
                    {"interrupted_at_attach_or_detach", facts.count(fact::kInterruptedAtEnds)},
                    {"short_writes", facts.count(fact::kShortWrites)}};
  return stops;
}

Json threads_of(const Summary& summary) {
  Json threads = Json::array();
  for (const auto& [thread, estimate] : summary.threads) {
    Json json = json_of(summary.profile.catalog.threads[thread]);
    json.update(json_of(estimate, summary.profile));
    const Histogram holds = summary.tally.of_thread(thread);
    json["stops"] = {
        {"count", holds.count()}, {"held_share", ratio(holds.total(), summary.duration)}, {"hold_us", json_of(holds)}};
    threads.push_back(std::move(json));
  }
  return threads;
}

Json json_of(const Diff::Side& side) {
  return {{"files", side.sources},
          {"samples", side.samples},
          {"effective", known_if(!side.weights, side.effective)},
          {"seconds", known_if(side.timed, side.seconds)}};
}

}  // namespace

Bytes write_json(Report& report, const Style& /*style*/) {
  const Summary& summary = report.summary;
  const Profile& profile = summary.profile;
  const Facts& facts = profile.facts;
  const bool ordered = profile.is_ordered();
  Json document{
      {"format_version", kFormatVersion},
      {"mode", ordered || facts.has(fact::kMode) ? Json(profile.is_wall() ? "wall" : "cpu") : Json()},
      {"duration_s",
       known_if(ordered || (profile.is_timed() && facts.has(fact::kDuration)), to_seconds(summary.duration))},
      {"target", target_of(facts)},
      {"rate_hz",
       {{"asked", known_if(ordered, profile.asked_rate())}, {"achieved", known_if(ordered, summary.achieved_rate())}}},
      {"samples",
       {{"total", summary.samples},
        {"effective", known_if(!profile.has_weights(), summary.effective)},
        {"complete", summary.complete},
        {"truncated", summary.samples - summary.complete},
        {"reused", summary.reused},
        {"lost", facts.count(fact::kLost)},
        {"scanned", summary.scanned},
        {"seconds", known_if(profile.is_timed(), summary.seconds())},
        {"blocked_share", ratio(summary.blocked_weight, summary.weight)}}},
      {"rows", rows_of(report, summary)},
      {"threads", threads_of(summary)},
      {"stops", stops_of(report)},
      {"paused_s", to_seconds(facts.number(fact::kPausedTime))},
      {"gaps", {{"count", facts.count(fact::kGaps)}, {"seconds", to_seconds(facts.number(fact::kGapTime))}}},
      {"change_points_s", Json::array()}};
  for (const Nanos change : summary.changes) document["change_points_s"].push_back(to_seconds(change));
  for (const auto& range : report.parts()) {
    const Summary part = report.summarise(range);
    document[report.options.window > 0 ? "windows" : "phases"].push_back({{"from_s", to_seconds(range.first)},
                                                                          {"to_s", to_seconds(range.second)},
                                                                          {"samples", part.samples},
                                                                          {"rows", rows_of(report, part)}});
  }
  if (!ordered) {
    document["imported"] = {{"formats", facts.list(fact::kImported)},
                            {"counts", profile.has_weights() ? "weights" : "samples"}};
    if (facts.has(fact::kWeightUnit)) document["imported"]["unit"] = facts.text(fact::kWeightUnit);
  }
  if (facts.has(fact::kNote)) document["note"] = join(facts.list(fact::kNote), "\n");
  if (facts.has(fact::kFailure)) document["failure"] = facts.text(fact::kFailure);
  document["warnings"] = json_of(report.warnings);
  return text_of(document);
}

Bytes write_diff_json(const Diff& diff) {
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
  return text_of({{"format_version", kFormatVersion},
                  {"mode", diff.wall ? "wall" : "cpu"},
                  {"before", json_of(diff.before)},
                  {"after", json_of(diff.after)},
                  {"same_within", diff.same_within},
                  {"detectable", known_if(diff.has_intervals(), diff.detectable)},
                  {"rows", std::move(rows)},
                  {"warnings", json_of(diff.warnings)}});
}

Bytes write_dump_json(const Report& report) {
  const Profile& profile = report.summary.profile;
  const Catalog& catalog = profile.catalog;
  Json threads = Json::array();
  for (const Sample& sample : first_samples(profile)) {
    Json thread = json_of(catalog.threads[sample.thread]);
    thread["running"] = sample.running;
    thread["complete"] = sample.end == StackEnd::complete;
    thread["end"] = describe(sample.end);
    for (Id node = sample.stack; node != 0; node = catalog.nodes[node].parent) {
      const Catalog::Location& location = catalog.locations[catalog.nodes[node].location];
      for (const Catalog::Frame& frame : location.frames) {
        Json json = json_of(Label{catalog.functions[frame.function].name, catalog.module_name(location.module),
                                  catalog.files[frame.file], frame.line});
        json.update({{"address", location.address},
                     {"inlined", &frame != &location.frames.back()},
                     {"scanned", location.scanned}});
        thread["frames"].push_back(std::move(json));
      }
    }
    threads.push_back(std::move(thread));
  }
  return text_of({{"format_version", kFormatVersion},
                  {"target", target_of(profile.facts)},
                  {"threads", std::move(threads)},
                  {"stops", stops_of(report)},
                  {"warnings", json_of(report.warnings)}});
}

Bytes write_plan_json(const Plan& plan) {
  return text_of({{"format_version", kFormatVersion},
                  {"share", plan.share},
                  {"samples", plan.samples},
                  {"low", plan.interval.low},
                  {"high", plan.interval.high},
                  {"detectable", plan.detectable},
                  {"rate_hz", plan.rate},
                  {"threads", plan.threads},
                  {"seconds", plan.seconds}});
}

}  // namespace pmp
