#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "base/address.h"
#include "base/byte_order.h"

namespace pmp {

struct MemoryCopy {
  Address start = 0;
  Bytes bytes;

  Range range() const { return {start, start + bytes.size()}; }
};

/// Reads words from the copies in a snapshot.
class StackMemory {
 public:
  StackMemory(const std::vector<MemoryCopy>& copies, size_t word_size, ByteOrder order)
      : copies_(copies), word_size_(word_size), order_(order) {}

  /// Out of line, GCC passes the result through memory in a way that stalls the CPU.
  [[gnu::always_inline]] std::optional<uint64_t> word(Address address) const {
    for (const MemoryCopy& copy : copies_) {
      const uint64_t offset = address - copy.start;
      if (offset < copy.bytes.size() && copy.bytes.size() - offset >= word_size_) {
        return word_size_ == 8 ? load_number(&copy.bytes[offset], 8, order_)
                               : load_number(&copy.bytes[offset], 4, order_);
      }
    }
    return std::nullopt;
  }

  bool has_blank_copy() const {
    return std::any_of(copies_.begin(), copies_.end(), [](const MemoryCopy& copy) {
      return !copy.bytes.empty() && copy.bytes.find_first_not_of('\0') == Bytes::npos;
    });
  }

 private:
  const std::vector<MemoryCopy>& copies_;
  size_t word_size_;
  ByteOrder order_;
};

}  // namespace pmp
