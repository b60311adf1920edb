#pragma once

#include <cstddef>
#include <cstdint>

// The limits that capture keeps to and that reports name.

namespace pmp {

/// The most frames that the unwinder follows.
constexpr size_t kMaxFrames = 8192;
/// The most bytes of one stack that a sample copies.
constexpr uint64_t kMaxStackCopy = 4 << 20;
/// The most threads that are sampled through gdbserver. Each takes three of its file descriptors, of
/// which it has 1,024 as a rule.
constexpr size_t kMaxWatched = 300;

}  // namespace pmp
