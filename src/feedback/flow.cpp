#include "feedback/flow.h"

#include <algorithm>
#include <cmath>

namespace pmp {
namespace {

/// Mirror descent on the Poisson likelihood of the samples. Each round scales the edges into each block toward its
/// samples, and then balances the blocks, which passes the change on to their neighbours.
class FlowFit {
 public:
  explicit FlowFit(const FlowGraph& graph) : graph_(graph), in_(graph.blocks.size() + 1), out_(in_.size()) {
    const auto density = [&](size_t block) {
      if (block == FlowGraph::kOutside || graph.blocks[block].instructions == 0) return HUGE_VAL;
      return (graph.blocks[block].samples + kPrior) / static_cast<double>(graph.blocks[block].instructions);
    };
    for (const auto& [from, to] : graph.edges) {
      const size_t source = std::min(from, graph.blocks.size());
      const size_t sink = std::min(to, graph.blocks.size());
      out_[source].push_back(flow_.size());
      in_[sink].push_back(flow_.size());
      flow_.push_back(std::min(density(from), density(to)));
    }
  }

  Frequencies run() {
    constexpr int kRounds = 400;
    for (int round = 0; round < kRounds; ++round) {
      const double left = 1 - static_cast<double>(round) / kRounds;
      for (size_t block = 0; block < graph_.blocks.size(); ++block) fit(block, left * left);
      for (size_t node = 0; node < in_.size(); ++node) balance(node);
      for (size_t node = in_.size(); node-- > 0;) balance(node);
    }
    Frequencies result{{}, flow_[0]};
    for (size_t block = 0; block < graph_.blocks.size(); ++block) result.blocks.push_back(sum(in_[block]));
    return result;
  }

 private:
  static constexpr double kPrior = 0.1;
  static constexpr double kLeast = 1e-12;

  double sum(const std::vector<size_t>& edges) const {
    double total = 0;
    for (const size_t edge : edges) total += flow_[edge];
    return total;
  }

  void fit(size_t index, double step) {
    constexpr double kLongBlock = 16;
    const FlowGraph::Block& block = graph_.blocks[index];
    const auto length = static_cast<double>(block.instructions);
    const double expected = sum(in_[index]) * length;
    // The cap keeps one division or cache miss from speaking for the whole path.
    const double excess = std::min((block.samples - expected) / (expected + kPrior), 1.0);
    const double factor = 1 + step * excess * std::min(length, kLongBlock) / (2 * kLongBlock);
    for (const size_t edge : in_[index]) flow_[edge] = std::max(flow_[edge] * factor, kLeast);
  }

  void balance(size_t node) {
    const auto is_loop = [&](size_t edge) { return graph_.edges[edge].first == graph_.edges[edge].second; };
    double in = 0;
    double out = 0;
    for (const size_t edge : in_[node]) in += is_loop(edge) ? 0 : flow_[edge];
    for (const size_t edge : out_[node]) out += is_loop(edge) ? 0 : flow_[edge];
    if (in == 0 || out == 0) return;
    const double factor = std::sqrt(in / out);
    for (const size_t edge : in_[node]) flow_[edge] = std::max(flow_[edge] / factor, kLeast);
    for (const size_t edge : out_[node]) flow_[edge] = std::max(flow_[edge] * factor, kLeast);
  }

  const FlowGraph& graph_;
  std::vector<std::vector<size_t>> in_;  ///< By block, and last for the outside.
  std::vector<std::vector<size_t>> out_;
  std::vector<double> flow_;
};

}  // namespace

Frequencies estimate_frequencies(const FlowGraph& graph) { return FlowFit(graph).run(); }

}  // namespace pmp
