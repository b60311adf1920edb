#pragma once

#include <vector>

#include "feedback/flow.h"
#include "symbols/listing.h"

namespace pmp {

/// A function cut into basic blocks.
struct Blocks {
  /// `listing` is not empty.
  Blocks(Code& code, const std::vector<ListedInstruction>& listing);

  FlowGraph graph;
  /// For each instruction; FlowGraph::kOutside for padding that nothing reaches.
  std::vector<size_t> block_of;
};

}  // namespace pmp
