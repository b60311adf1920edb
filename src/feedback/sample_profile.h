#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/bytes.h"

namespace pmp {

/// A place in a function, as compilers name it: by the lines since the function's first.
struct LinePlace {
  uint16_t offset = 0;
  uint16_t discriminator = 0;

  bool operator<(const LinePlace& other) const {
    return std::pair(offset, discriminator) < std::pair(other.offset, other.discriminator);
  }
};

/// The estimated counts of one function, or of one inlined copy of it. Only their proportions mean anything.
struct InstanceCounts {
  struct Line {
    uint64_t count = 0;
    std::map<std::string, uint64_t> callees;
  };

  uint64_t entries = 0;
  std::map<LinePlace, Line> lines;
  /// By the place of the call, and the callee's symbol.
  std::map<std::pair<LinePlace, std::string>, InstanceCounts> inlined;

  uint64_t total() const;
  /// Adds the counts of another copy of the same code.
  void add(const InstanceCounts& other);
};

/// By symbol.
using SampleProfile = std::map<std::string, InstanceCounts>;

/// LLVM's text format, for -fprofile-sample-use.
Bytes write_llvm_sample(const SampleProfile& profile);
/// Version 2 of GCC's format, for -fauto-profile. GCC 12 and older need all discriminators to be 0.
Bytes write_afdo(const SampleProfile& profile);

}  // namespace pmp
