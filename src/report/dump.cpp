#include "report/dump.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/checks/codes.h"
#include "report/formats/json_parts.h"
#include "report/formats/profile_formats.h"
#include "report/formats/task_stacks.h"
#include "report/formats/text_parts.h"
#include "report/model/locks.h"
#include "report/model/truncation.h"

namespace pmp {
namespace {

/// The first sample of each thread, by process and thread id.
std::vector<Sample> first_samples(const Profile& profile) {
  std::map<std::pair<int, int>, Sample> by_thread;
  profile.replay({[&](const Sample& sample) {
    const Catalog::Thread& thread = profile.catalog.threads[sample.thread];
    by_thread.try_emplace({thread.pid, thread.tid}, sample);
  }});
  std::vector<Sample> samples;
  samples.reserve(by_thread.size());
  for (const auto& [id, sample] : by_thread) samples.push_back(sample);
  return samples;
}

/// Null unless the lock names a thread of the dump.
const Sample* holder_of(const Sample& waiter, const std::vector<Sample>& samples, const Catalog& catalog) {
  const auto found =
      std::ranges::find(samples, waiter.holder, [&](const Sample& each) { return catalog.threads[each.thread].tid; });
  return waiter.lock && waiter.holder != 0 && found != samples.end() ? &*found : nullptr;
}

std::string describe_wait(const Sample& waiter, const std::vector<Sample>& samples, const Catalog& catalog) {
  const Sample* holder = holder_of(waiter, samples, catalog);
  const Catalog::Lock& lock = catalog.locks[waiter.lock.value_or(0)];
  if (lock.kind != WaitKind::lock)
    return lock.name.empty() ? "waits on " + lock_title(lock)
                             : fmt::format("waits on {} {}", name_of(lock.kind), lock.name);
  return fmt::format(
      "waits for {}, {}", lock_title(lock),
      holder == nullptr ? "whose holder is not known" : "held by " + thread_title(catalog.threads[holder->thread]));
}

/// In each, a thread waits for a lock that the next one holds, and the last for one of the first.
std::vector<std::vector<const Sample*>> deadlocks_in(const std::vector<Sample>& samples, const Catalog& catalog) {
  std::vector<std::vector<const Sample*>> cycles;
  for (const Sample& start : samples) {
    std::vector<const Sample*> cycle{&start};
    const Sample* next = holder_of(start, samples, catalog);
    // A cycle is found from its first thread alone.
    for (; next != nullptr && next > &start && std::ranges::count(cycle, next) == 0;
         next = holder_of(*next, samples, catalog))
      cycle.push_back(next);
    if (next == &start) cycles.push_back(std::move(cycle));
  }
  return cycles;
}

std::string_view state_of(const Sample& sample, const Profile& profile) {
  if (sample.waiting_for_cpu && profile.facts.has(fact::kFirmware)) return "ready";
  return sample.running ? "running" : sample.suspended ? "suspended" : "blocked";
}

Bytes write_dump_text(Report& report, const Style& style) {
  const Profile& profile = report.summary.profile;
  const Catalog& catalog = profile.catalog;
  const std::vector<Sample> samples = first_samples(profile);
  const std::string pid =
      profile.facts.has(fact::kPid) ? fmt::format("pid {}, ", profile.facts.number(fact::kPid)) : "";
  std::string text =
      style.bold(printable(fmt::format("{} ({}{}) · {}", profile.facts.text(fact::kProgram), pid,
                                       profile.facts.text(fact::kArch), plural(samples.size(), "thread")))) +
      "\n";
  for (const std::vector<const Sample*>& cycle : deadlocks_in(samples, catalog)) {
    text += "\n" + style.paint("31", "deadlock") + "\n";
    for (const Sample* each : cycle)
      text +=
          fmt::format("  {} {}\n", thread_title(catalog.threads[each->thread]), describe_wait(*each, samples, catalog));
  }
  for (const Sample& sample : samples) {
    text += fmt::format("\n{} · {} · {}\n", style.bold("thread " + thread_title(catalog.threads[sample.thread])),
                        state_of(sample, profile),
                        sample.hold == 0 ? "not stopped" : "held " + format_duration(sample.hold));
    if (sample.lock) text += "  " + describe_wait(sample, samples, catalog) + "\n";
    size_t number = 0;
    for (Id node = sample.stack; node != 0; node = catalog.nodes[node].parent) {
      const Catalog::Location& location = catalog.locations[catalog.nodes[node].location];
      for (const Catalog::Frame& frame : location.frames) {
        const std::string place =
            place_of({"", catalog.module_name(location.module), catalog.files[frame.file], frame.line});
        const bool inlined = &frame != &location.frames.back();
        text += fmt::format("  #{:<3} {}  {}\n", number++, catalog.functions[frame.function].name,
                            style.dim(place + (inlined ? " (inlined)" : "") +
                                      (location.scanned && !inlined ? " (found by scanning)" : "")));
      }
    }
    if (sample.end != StackEnd::complete) text += fmt::format("  {}  {}\n", kTruncatedRoot, describe(sample.end));
  }
  return text + "\n" + task_stack_table(profile.facts, style) + footer(report, style);
}

Bytes write_dump_json(Report& report, const Style& /*style*/) {
  const Profile& profile = report.summary.profile;
  const Catalog& catalog = profile.catalog;
  Json threads = Json::array();
  const std::vector<Sample> samples = first_samples(profile);
  Json deadlocks = Json::array();
  for (const std::vector<const Sample*>& cycle : deadlocks_in(samples, catalog)) {
    deadlocks.push_back(Json::array());
    for (const Sample* each : cycle) deadlocks.back().push_back(json_of(catalog.threads[each->thread]));
  }
  for (const Sample& sample : samples) {
    Json thread = json_of(catalog.threads[sample.thread]);
    thread["running"] = state_of(sample, profile) == "running";
    thread["state"] = state_of(sample, profile);
    thread.update(task_stack_json(profile.facts, catalog.threads[sample.thread]));
    if (const std::string& call = catalog.leaf_of(sample.stack).call; !call.empty()) thread["syscall"] = call;
    if (sample.lock) {
      const Catalog::Lock& lock = catalog.locks[*sample.lock];
      const Sample* holder = holder_of(sample, samples, catalog);
      thread["waits_for"] = {{"name", lock_title(lock)},
                             {"kind", name_of(lock.kind)},
                             {"address", lock.address},
                             {"holder", holder == nullptr ? Json() : json_of(catalog.threads[holder->thread])}};
    }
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
  return text_of({{"format_version", kJsonVersion},
                  {"target", target_of(profile.facts)},
                  {"threads", std::move(threads)},
                  {"deadlocks", std::move(deadlocks)},
                  {"stops", stops_of(report)},
                  {"warnings", json_of(report.warnings)}});
}

}  // namespace

void drop_statistical_warnings(Report& report) {
  std::erase_if(report.warnings, [](const Warning& warning) {
    return warning.is_one_of(
        {warning::kFewSamples, warning::kSyscallBias, warning::kLateStops, warning::kUnknownFrames});
  });
}

const Writers<Report>& dump_writers() {
  static const Writers<Report> writers{
      {formats::kTable, write_dump_text},
      {formats::kJson, write_dump_json},
      {formats::kFolded, write_folded},
  };
  return writers;
}

}  // namespace pmp
