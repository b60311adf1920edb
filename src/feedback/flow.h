#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace pmp {

/// A function's basic blocks, and the samples that fell in them.
struct FlowGraph {
  /// Stands for the callers, at either end of an edge.
  static constexpr size_t kOutside = static_cast<size_t>(-1);

  struct Block {
    size_t instructions = 0;
    double samples = 0;
  };

  std::vector<Block> blocks;
  /// From, to. The first edge is the function's entry.
  std::vector<std::pair<size_t, size_t>> edges;
};

/// How often things ran, in samples per instruction.
struct Frequencies {
  std::vector<double> blocks;
  double entry = 0;
};

/// Samples measure time, and a compiler wants counts. A block's samples over its length are a first guess, but a short
/// block may get none and a slow one far too many. This finds the counts that fit the samples best among those in
/// which every block is left as often as it is entered.
Frequencies estimate_frequencies(const FlowGraph& graph);

}  // namespace pmp
