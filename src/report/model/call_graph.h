#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace pmp {

/// Functions and who called them, without whole stacks: what pstats and callgrind files hold.
struct CallGraph {
  struct Cost {
    double seconds = 0;
    uint64_t samples = 0;

    Cost& operator+=(const Cost& more) {
      seconds += more.seconds;
      samples += more.samples;
      return *this;
    }
  };
  /// In a sampled graph, a call is a sample that has the function or the edge on its stack.
  struct Counts {
    uint64_t calls = 0;
    /// Those made while the function was not already on the stack. Only they add to `total`.
    uint64_t outermost_calls = 0;
    Cost self;
    Cost total;
  };
  struct Function {
    std::string name;
    std::string module;
    std::string file;
    uint32_t line = 0;
    Counts counts;
    /// `counts.self` by line of `file`. If empty, all of it is at `line`.
    std::map<uint32_t, Cost> lines;
  };
  /// The part of the callee's counts that came from one caller. A pair may have an edge for each line.
  struct Edge {
    size_t caller = 0;  ///< An index into `functions`.
    size_t callee = 0;
    uint32_t line = 0;  ///< Of the call, or 0.
    Counts counts;
  };

  std::string program;
  bool has_times = true;
  /// What `Cost::samples` counts, such as "Samples". Empty for a graph that was traced.
  std::string sample_name;
  std::vector<Function> functions;
  std::vector<Edge> edges;
};

struct Summary;
CallGraph call_graph_of(Summary& summary);

/// For Python's pstats. Throws if there is no function, since Python refuses such a file.
Bytes write_pstats(const CallGraph& graph);
/// For callgrind_annotate and KCachegrind.
Bytes write_callgrind(const CallGraph& graph);

}  // namespace pmp
