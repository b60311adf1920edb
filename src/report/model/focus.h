#pragma once

#include <string>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

/// The functions that --focus names, with their callers and callees merged over all paths. Every share is of the whole
/// profile. A stack counts once, for the caller of the outermost match and the callee of the innermost, so the callers
/// add up to `total`, and so do the callees with `self`.
struct Focus {
  struct Part {
    Label label;
    Estimate share;
  };

  /// `whole` has the same view as `options`, but no focus.
  Focus(const Summary& whole, const ViewOptions& options);

  /// The function's full name, or the pattern unless exactly one function matches.
  std::string name;
  Estimate total;
  Estimate self;
  // Each by falling share.
  std::vector<Part> matches;
  std::vector<Part> callers;
  std::vector<Part> callees;
};

}  // namespace pmp
