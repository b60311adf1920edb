#pragma once

#include <algorithm>

#include "base/bytes.h"

namespace pmp {

enum class ByteOrder : uint8_t { little, big };

/// The number of `size` bytes (at most 8) at `data`. The caller has checked the bounds.
inline uint64_t load_number(const char* data, size_t size, ByteOrder order) {
  const uint64_t value = load_number(data, size);
  return order == ByteOrder::little || size == 0 ? value : __builtin_bswap64(value) >> (64 - 8 * size);
}

/// The low `size` bytes (at most 8) of `value`.
inline Bytes encode_number(uint64_t value, size_t size, ByteOrder order) {
  Bytes bytes;
  put_number(bytes, value, size);
  if (order == ByteOrder::big) std::reverse(bytes.begin(), bytes.end());
  return bytes;
}

}  // namespace pmp
