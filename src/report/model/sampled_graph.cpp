#include <tuple>
#include <utility>

#include "report/formats/text_parts.h"
#include "report/model/call_graph.h"

namespace pmp {
namespace {

class GraphBuilder {
 public:
  explicit GraphBuilder(Summary& summary) : summary_(summary) {}

  CallGraph run() {
    const Profile& profile = summary_.profile;
    graph_.program = program_of(profile);
    graph_.has_times = profile.is_timed();
    if (!profile.has_weights() || !profile.is_timed())
      graph_.sample_name = profile.has_weights() ? "Weight" : "Samples";
    for (const StackTotal& stack : summary_.stacks) add(stack);
    return std::move(graph_);
  }

 private:
  size_t function_of(const Label& label) {
    const auto [entry, fresh] = functions_.try_emplace({label.name, label.module, label.file}, graph_.functions.size());
    if (fresh) {
      graph_.functions.push_back({label.name, label.module, label.file, label.line});
      last_seen_.push_back(nullptr);
    }
    return entry->second;
  }

  void add(const StackTotal& stack) {
    const Catalog& catalog = summary_.profile.catalog;
    // Each function with its line, which counts only within the function's own file.
    std::vector<std::pair<size_t, uint32_t>> path;
    if (summary_.view.options().split_threads)
      path.emplace_back(function_of({thread_title(catalog.threads[stack.thread])}), 0);
    if (stack.end != StackEnd::complete) path.emplace_back(function_of({std::string(kTruncatedRoot)}), 0);
    for (const Step& step : summary_.view.steps(stack.stack)) {
      const Label& label = summary_.view.labels()[step.label];
      const auto [known, fresh] = by_label_.try_emplace(step.label);
      if (fresh) known->second = function_of(label);
      path.emplace_back(known->second, catalog.files[step.frame.file] == label.file ? step.frame.line : label.line);
    }

    const CallGraph::Cost cost{stack.weight / summary_.profile.unit_weight(), stack.count};
    for (size_t depth = 0; depth < path.size(); ++depth) {
      const auto [function, line] = path[depth];
      const bool outermost = std::exchange(last_seen_[function], &stack) != &stack;
      const bool leaf = depth + 1 == path.size();
      const auto count = [&](CallGraph::Counts& counts) {
        counts.calls += stack.count;
        counts.outermost_calls += outermost ? stack.count : 0;
        if (outermost) counts.total += cost;
        if (leaf) counts.self += cost;
      };
      count(graph_.functions[function].counts);
      if (leaf) graph_.functions[function].lines[line] += cost;
      if (depth == 0) continue;
      const auto [caller, call_line] = path[depth - 1];
      const auto [edge, fresh] = edges_.try_emplace({caller, function, call_line}, graph_.edges.size());
      if (fresh) graph_.edges.push_back({caller, function, call_line});
      count(graph_.edges[edge->second].counts);
    }
  }

  Summary& summary_;
  CallGraph graph_;
  std::map<std::tuple<std::string, std::string, std::string>, size_t> functions_;
  std::map<Id, size_t> by_label_;
  std::map<std::tuple<size_t, size_t, uint32_t>, size_t> edges_;
  std::vector<const StackTotal*> last_seen_;  ///< By function.
};

}  // namespace

CallGraph call_graph_of(Summary& summary) { return GraphBuilder(summary).run(); }

}  // namespace pmp
