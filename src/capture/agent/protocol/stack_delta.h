#pragma once

#include "memory/stack_memory.h"

namespace pmp::agent {

/// Appends `bytes` as the stretches in which they differ from `baseline`, which has the same size.
void put_delta(Bytes& out, ByteView bytes, ByteView baseline);
/// Turns the baseline into those bytes. Throws FormatError.
void apply_delta(ByteCursor& in, Bytes& baseline);

/// One stack as its copies have shown it so far. The agent and pmp keep the same, so only the changes need be sent.
class KnownStack {
 public:
  /// Of a deeper stack, the outermost part is kept, which changes least.
  static constexpr uint64_t kLargest = 64 << 10;

  /// With zeros for what is not known.
  Bytes baseline(Range range) const;
  void learn(const MemoryCopy& copy);
  size_t size() const { return known_.bytes.size(); }

 private:
  MemoryCopy known_;
};

}  // namespace pmp::agent
