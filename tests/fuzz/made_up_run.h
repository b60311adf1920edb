#pragma once

#include "base/bytes.h"
#include "profile/profile.h"

namespace pmp {

/// A run with random stacks, recursion, inlined frames and unequal weights.
struct MadeUpRun {
  MadeUpRun(uint64_t seed, size_t count);

  Catalog catalog;
  std::vector<Sample> samples;
  Bytes recording;
};

Profile read_bytes_as_recording(Bytes bytes);

}  // namespace pmp
