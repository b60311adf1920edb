// The Firefox Profiler's raw format, version 24. The viewer upgrades it, so the version can stay. Each thread has its
// own tables, and a sample has a time but no weight.

#include <algorithm>

#include "report/formats/json_text.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"
#include "report/model/call_tree.h"
#include "report/model/paths.h"

namespace pmp {
namespace {

struct GeckoThread {
  CallTree tree{{.lines = true}};
  std::vector<std::pair<Id, double>> samples;  ///< A node, and milliseconds.
};

/// Unordered counts become as many entries, a millisecond apart. Weights, and very large counts, are scaled.
void spell_out(Summary& summary, std::map<Id, GeckoThread>& threads) {
  constexpr uint64_t kMostEntries = 1'000'000;
  constexpr uint64_t kEntriesForWeights = 100'000;
  std::vector<double> weights;
  weights.reserve(summary.stacks.size());
  for (const StackTotal& stack : summary.stacks) weights.push_back(stack.weight);
  const std::vector<uint64_t> counts =
      apportion(weights, summary.profile.has_weights() ? kEntriesForWeights : std::min(summary.samples, kMostEntries));
  for (size_t i = 0; i < counts.size(); ++i) {
    const StackTotal& stack = summary.stacks[i];
    GeckoThread& thread = threads[stack.thread];
    const Id node = thread.tree.place(summary, stack.thread, stack.stack, stack.end);
    for (uint64_t left = counts[i]; left > 0; --left) thread.samples.emplace_back(node, thread.samples.size());
  }
}

/// The viewer takes "NAME (in MODULE)" apart at the last such ending, so every name gets one.
std::string gecko_name(const Label& label) {
  std::string module = label.module.empty() ? "?" : label.module;
  std::replace(module.begin(), module.end(), '(', '[');
  std::replace(module.begin(), module.end(), ')', ']');
  const std::string name = label.name.starts_with("0x") ? "\\x30" + label.name.substr(1) : label.name;
  return json_string(fmt::format("{} (in {})", name, module));
}

std::string gecko_thread(const Catalog::Thread& identity, const GeckoThread& thread, const std::string& program) {
  const CallTree& tree = thread.tree;
  const std::string samples = json_array(
      thread.samples, [](const auto& sample) { return fmt::format("[{},{},0]", sample.first - 1, sample.second); });
  const std::string stacks = json_array(std::span(tree.nodes).subspan(1), [](const CallTree::Node& node) {
    return fmt::format("[{},{}]", node.parent == 0 ? "null" : std::to_string(node.parent - 1), node.site);
  });
  const std::string frames = json_array(tree.sites, [](const CallTree::Site& site) {
    return fmt::format("[{},false,0,null,null,{},null,0,0]", site.label,
                       site.line == 0 ? "null" : std::to_string(site.line));
  });
  return fmt::format(
      R"({{"name":{},"processName":{},"processType":"default","pid":{},"tid":{},"registerTime":0,"unregisterTime":null,)"
      R"("markers":{{"schema":{{"name":0,"startTime":1,"endTime":2,"phase":3,"category":4,"data":5}},"data":[]}},)"
      R"("samples":{{"schema":{{"stack":0,"time":1,"responsiveness":2}},"data":{}}},)"
      R"("stackTable":{{"schema":{{"prefix":0,"frame":1}},"data":{}}},)"
      R"("frameTable":{{"schema":{{"location":0,"relevantForJS":1,"innerWindowID":2,"implementation":3,)"
      R"("optimizations":4,"line":5,"column":6,"category":7,"subcategory":8}},"data":{}}},"stringTable":{}}})",
      json_string(identity.name.empty() ? thread_title(identity) : identity.name), json_string(program), identity.pid,
      identity.tid, samples, stacks, frames, json_array(tree.labels, gecko_name));
}

}  // namespace

Bytes write_gecko(Report& report, const Style& /*style*/) {
  Summary& summary = report.summary;
  const Profile& profile = summary.profile;
  std::map<Id, GeckoThread> threads;
  if (profile.is_ordered()) {
    profile.replay({[&](const Sample& sample) {
      if (!summary.view.admits(sample)) return;
      GeckoThread& thread = threads[sample.thread];
      thread.samples.emplace_back(thread.tree.place(summary, sample.thread, sample.stack, sample.end),
                                  ratio(sample.time, kMillisecond));
    }});
  } else {
    spell_out(summary, threads);
  }
  const double rate = profile.is_ordered() ? summary.achieved_rate() : 0;
  const std::string program = program_of(profile);
  const auto write_thread = [&](const auto& entry) {
    return gecko_thread(profile.catalog.threads[entry.first], entry.second, program);
  };
  return fmt::format(
      R"({{"meta":{{"version":24,"interval":{},"startTime":{},"shutdownTime":null,"processType":0,"product":{},)"
      R"("stackwalk":1,"debug":0,"gcpoison":0,"asyncstack":0,"presymbolicated":true,"markerSchema":[],"categories":[)"
      R"({{"name":"Code","color":"orange","subcategories":["Other"]}},)"
      R"({{"name":"Other","color":"grey","subcategories":["Other"]}}]}},)"
      R"("libs":[],"processes":[],"pausedRanges":[],"threads":{}}})"
      "\n",
      rate > 0 ? 1000 / rate : 1, static_cast<double>(profile.facts.number(fact::kStartedAt)) * 1000,
      json_string(program), json_array(threads, write_thread));
}

}  // namespace pmp
