#pragma once

#include <functional>
#include <map>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

/// One function's disassembly, with the samples of each instruction.
struct Annotation {
  struct Stacks {
    std::vector<Id> self;   ///< Indexes of the summary's stacks that end at the instruction.
    std::vector<Id> total;  ///< And of those that also go on from it, if it is a call.
  };

  const Catalog::Listing* listing = nullptr;
  std::map<const Catalog::Instruction*, Stacks> sampled;
  /// The functions whose code is there, inlined ones included. The first is the one that the listing is of.
  std::vector<Id> functions;
  double weight = 0;
};

/// For the locations that are `wanted`, by falling weight.
std::vector<Annotation> annotate(const Summary& summary, const std::function<bool(Id location)>& wanted);

}  // namespace pmp
