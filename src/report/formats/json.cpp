#include <algorithm>

#include "report/formats/json_parts.h"
#include "report/formats/latency.h"
#include "report/formats/profile_formats.h"
#include "report/formats/task_stacks.h"
#include "report/model/process_rows.h"
#include "run/task_stack.h"

namespace pmp {
namespace {

/// A label and a share in one object.
Json part_json(const Label& label, const std::string& shown_name, const Estimate& share, const Profile& profile) {
  Json json = json_of(label);
  json.update({{"short_name", shown_name}, {"own", label.own}});
  json.update(json_of(share, profile));
  return json;
}

Json rows_of(const Report& report, const Summary& summary) {
  std::vector<const Row*> sorted = report.sorted(summary);
  sorted.resize(std::min(sorted.size(), report.options.limit.value_or(SIZE_MAX)));
  const std::vector<std::string> names = report.options.names_of(labels_of(sorted));
  Json rows = Json::array();
  for (const Row* row : sorted) {
    Json json = json_of(row->label);
    json.update({{"short_name", names[rows.size()]}, {"own", row->label.own}});
    if (row->thread) json["thread"] = json_of(summary.profile.catalog.threads[*row->thread]);
    json["rank"] = row->rank == 0 ? Json() : Json(row->rank);
    json["self"] = json_of(row->self, summary.profile);
    json["total"] = json_of(row->total, summary.profile);
    if (summary.profile.knows_blocked())
      json.update({{"blocked_share", row->blocked}, {"total_blocked_share", row->total_blocked}});
    if (summary.view.options().own) json["library_calls"] = Json::array();
    for (const auto& [label, share] : row->library_calls)
      json["library_calls"].push_back(part_json(label, label.short_name(), share, summary.profile));
    rows.push_back(std::move(json));
  }
  return rows;
}

Json focus_of(const Report& report) {
  const Focus& focus = *report.focus;
  const Profile& profile = report.summary.profile;
  const auto list_of = [&](const std::vector<Focus::Part>& parts) {
    std::vector<const Label*> labels;
    labels.reserve(parts.size());
    for (const Focus::Part& part : parts) labels.push_back(&part.label);
    const std::vector<std::string> names = report.options.names_of(labels);
    Json list = Json::array();
    for (const auto& [label, share] : parts) list.push_back(part_json(label, names[list.size()], share, profile));
    return list;
  };
  Json total{{"name", focus.name}};
  total.update(json_of(focus.total, profile));
  return {{"name", focus.name},
          {"total", total},
          {"self", json_of(focus.self, profile)},
          {"matches", list_of(focus.matches)},
          {"callers", list_of(focus.callers)},
          {"callees", list_of(focus.callees)}};
}

Json threads_of(const Summary& summary) {
  const Profile& profile = summary.profile;
  const bool knows_cpu_time = !profile.usage.empty() && summary.duration == profile.duration;
  std::map<Id, Estimate> all = summary.threads;
  // A thread without samples is listed if it has had 1% of the CPU time.
  const Estimate none = summary.estimate({});
  for (const auto& [thread, usage] : profile.usage) {
    const bool matters = 100 * static_cast<double>(usage.cpu) >= summary.accounts.cpu_time.value_or(0);
    if (knows_cpu_time && matters && summary.view.admits_thread(thread) && summary.view.options().focus.empty())
      all.try_emplace(thread, none);
  }
  // So is a task, for its stack.
  for (const TaskStack& stack : task_stacks_in(profile.facts)) {
    const auto found = std::ranges::find(profile.catalog.threads, stack.tid, &Catalog::Thread::tid);
    const auto thread = static_cast<Id>(found - profile.catalog.threads.begin());
    if (found != profile.catalog.threads.end() && summary.view.admits_thread(thread)) all.try_emplace(thread, none);
  }
  Json threads = Json::array();
  for (const auto& [thread, estimate] : all) {
    Json json = json_of(profile.catalog.threads[thread]);
    json.update(json_of(estimate, profile));
    json["cpu_s"] = known_if(knows_cpu_time, to_seconds(profile.usage_of(thread).cpu));
    json.update(task_stack_json(profile.facts, profile.catalog.threads[thread]));
    const Histogram holds = summary.tally.of_thread(thread);
    json["stops"] = {{"count", holds.count()},
                     {"held_share", ratio(summary.tally.total_of(holds), summary.duration)},
                     {"hold_us", json_of(holds, summary.tally)}};
    threads.push_back(std::move(json));
  }
  return threads;
}

Json unsampled_of(const Facts& facts) {
  const auto seconds = [&](NumberFact fact) { return to_seconds(facts.number(fact)); };
  Json json{{"kernel_threads_s", seconds(fact::kKernelThreadTime)},
            {"refused_s", seconds(fact::kRefusedTime)},
            {"crowded_out_s", seconds(fact::kCrowdedOutTime)},
            {"profiler_s", seconds(fact::kProfilerTime)},
            {"machine_busy_s", known_if(facts.has(fact::kMachineCpuTime), seconds(fact::kMachineCpuTime))},
            {"busiest", Json::array()}};
  for (const auto& [name, time] : unsampled_processes(facts))
    json["busiest"].push_back({{"name", name}, {"cpu_s", to_seconds(time)}});
  return json;
}

}  // namespace

Bytes write_json(Report& report, const Style& /*style*/) {
  const Summary& summary = report.summary;
  const Profile& profile = summary.profile;
  const Facts& facts = profile.facts;
  const bool ordered = profile.is_ordered();
  const Accounts& accounts = summary.accounts;
  Json document{
      {"format_version", kJsonVersion},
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
        {"blocked_share", ratio(summary.blocked_weight, summary.weight)},
        {"cpu_s", known_if(accounts.cpu_time.has_value(), accounts.cpu_time.value_or(0) / kSecond)},
        {"unsampled_s", known_if(accounts.cpu_time.has_value(), accounts.unsampled_time / kSecond)},
        {"kernel_share", known_if(accounts.kernel_share.has_value(), accounts.kernel_share.value_or(0))}}},
      {"rows", rows_of(report, summary)},
      {"threads", threads_of(summary)},
      {"stops", stops_of(report)},
      {"paused_s", to_seconds(facts.number(fact::kPausedTime))},
      {"gaps", {{"count", facts.count(fact::kGaps)}, {"seconds", to_seconds(facts.number(fact::kGapTime))}}},
      {"change_points_s", Json::array()}};
  for (const Nanos change : report.whole().changes) document["change_points_s"].push_back(to_seconds(change));
  for (const auto& range : report.parts()) {
    const Summary part = report.summarise(range);
    Json& list = document[report.options.window > 0 ? "windows" : "phases"];
    const std::string name = report.part_name(list.size());
    list.push_back({{"from_s", to_seconds(range.first)},
                    {"to_s", to_seconds(range.second)},
                    {"name", name.empty() ? Json() : Json(name)},
                    {"samples", part.samples},
                    {"rows", rows_of(report, part)}});
  }
  if (has_several_processes(profile) || facts.has(fact::kRefusedTime)) document["unsampled"] = unsampled_of(facts);
  if (report.focus) document["focus"] = focus_of(report);
  if (report.options.locks) document["locks"] = locks_json(report);
  if (report.options.stalls) {
    document["stalls"] = stalls_json(report);
    document["shortest_visible_stall_s"] = known_if(ordered, to_seconds(shortest_visible_stall(summary)));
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

}  // namespace pmp
