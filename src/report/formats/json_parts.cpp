#include "report/formats/json_parts.h"

#include <cmath>

#include "report/model/remark_text.h"

namespace pmp {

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
            {"effective", known_if(estimate.has_interval(), estimate.effective)},
            {"run_low", known_if(estimate.has_interval(), estimate.run_interval.low)},
            {"run_high", known_if(estimate.has_interval(), estimate.run_interval.high)},
            {"drifts", estimate.drifts()}};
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
  if (label.address) json["address"] = *label.address;
  if (label.pid != 0)
    json.update({{"pid", label.pid}, {"command", label.command.empty() ? Json() : Json(label.command)}});
  return json;
}

Json json_of(const Histogram& holds) {
  return {{"p50", microseconds(holds.quantile(0.5))},  {"p90", microseconds(holds.quantile(0.9))},
          {"p99", microseconds(holds.quantile(0.99))}, {"p999", microseconds(holds.quantile(0.999))},
          {"max", microseconds(holds.max())},          {"total", microseconds(holds.total())}};
}

Json json_of(const Histogram& holds, const Tally& tally) {
  Json json = json_of(holds);
  for (const char* percentile : {"p50", "p90", "p99", "p999"}) {
    if (!tally.has_percentiles) json[percentile] = nullptr;
  }
  json.update({{"total", microseconds(tally.total_of(holds))}, {"mean", microseconds(tally.mean_of(holds))}});
  return json;
}

Json json_of(const std::vector<Warning>& warnings) {
  Json json = Json::array();
  for (const Warning& warning : warnings) json.push_back({{"code", warning.code.name}, {"message", warning.message}});
  return json;
}

Json target_of(const Facts& facts) {
  const char* other_kind = facts.has(fact::kRuns) ? "merged" : "imported";
  Json target{{"kind", facts.has(fact::kKind) ? facts.name(fact::kKind) : other_kind},
              {"arch", facts.text(fact::kArch)}};
  if (facts.has(fact::kStubNotes)) target["notes"] = describe_remarks(facts, fact::kStubNotes);
  for (const auto each : {fact::kProgram, fact::kAddress, fact::kEnding, fact::kStub, fact::kRtos}) {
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
             {"overhead_share", overhead_share(summary.profile, tally, summary.duration)},
             {"overhead_share_high", highest_overhead_share(summary.profile, tally, summary.duration)},
             {"estimated", report.holds_are_estimated()},
             {"hold_us", json_of(tally.holds, tally)},
             {"histogram", Json::array()}};
  for (const Histogram::Bar& bar : tally.bars()) {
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
  if (const auto used = stub_cpu_share(summary.profile)) stops["stub_cpu_share"] = *used;
  stops["calls"] = {{"restarted", facts.count(fact::kRestarted)},
                    {"interrupted", facts.count(fact::kInterrupted)},
                    {"interrupted_at_attach_or_detach", facts.count(fact::kInterruptedAtEnds)},
                    {"short_writes", facts.count(fact::kShortWrites)}};
  stops["harmed"] = Json::array();
  for (const Harm& harm : facts.harms(fact::kHarmed)) {
    stops["harmed"].push_back({{"thread", harm.thread},
                               {"call", harm.call.empty() ? "unknown" : harm.call},
                               {"effect", name_of(harm.effect)},
                               {"count", harm.count}});
  }
  return stops;
}

}  // namespace pmp
