// The format is described in Valgrind's manual, chapter "Callgrind Format Specification".

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "report/model/call_graph.h"

namespace pmp {
namespace {

/// Spells a name "(id) name" the first time and "(id)" after that. A bare name could itself begin with "(1)".
class CompressedNames {
 public:
  std::string operator()(const std::string& name) {
    const auto [entry, fresh] = ids_.try_emplace(name, ids_.size() + 1);
    if (!fresh) return fmt::format("({})", entry->second);
    return fmt::format("({}) {}", entry->second, trim(name).empty() ? "???" : printable(name));
  }

 private:
  std::map<std::string, size_t> ids_;
};

}  // namespace

Bytes write_callgrind(const CallGraph& graph) {
  const auto nanoseconds = [](const CallGraph::Cost& cost) { return std::llround(cost.seconds * 1e9); };
  const auto events = [&](const auto& time, const auto& samples) {
    return (graph.has_times ? fmt::format(" {}", time) : "") +
           (graph.sample_name.empty() ? "" : fmt::format(" {}", samples));
  };
  std::vector<std::vector<const CallGraph::Edge*>> calls_from(graph.functions.size());
  for (const CallGraph::Edge& edge : graph.edges) calls_from[edge.caller].push_back(&edge);

  CompressedNames modules;
  CompressedNames files;
  CompressedNames names;
  Bytes body;
  int64_t all_time = 0;
  uint64_t all_samples = 0;
  const auto add_own = [&](uint32_t line, const CallGraph::Cost& cost) {
    body += fmt::format("{}{}\n", line, events(nanoseconds(cost), cost.samples));
    all_time += nanoseconds(cost);
    all_samples += cost.samples;
  };
  for (size_t i = 0; i < graph.functions.size(); ++i) {
    const CallGraph::Function& function = graph.functions[i];
    body +=
        fmt::format("\nob={}\nfl={}\nfn={}\n", modules(function.module), files(function.file), names(function.name));
    if (function.lines.empty()) add_own(function.line, function.counts.self);
    for (const auto& [line, cost] : function.lines) add_own(line, cost);
    for (const CallGraph::Edge* edge : calls_from[i]) {
      const CallGraph::Function& callee = graph.functions[edge->callee];
      // With calls=0, callgrind_annotate would book the cost as the caller's own.
      body += fmt::format("cob={}\ncfi={}\ncfn={}\ncalls={} {}\n{}{}\n", modules(callee.module), files(callee.file),
                          names(callee.name), std::max<uint64_t>(edge->counts.calls, 1), callee.line,
                          edge->line == 0 ? function.line : edge->line,
                          events(nanoseconds(edge->counts.total), edge->counts.total.samples));
    }
  }
  return fmt::format("# callgrind format\nversion: 1\ncreator: pmp\ncmd: {}\npositions: line\nevents:{}\nsummary:{}\n",
                     graph.program.empty() ? "???" : printable(graph.program), events("Nanoseconds", graph.sample_name),
                     events(all_time, all_samples)) +
         body;
}

}  // namespace pmp
