#pragma once

#include <compare>
#include <cstdint>

namespace pmp {

/// An address in the running target. Never a host pointer.
using Address = uint64_t;

/// An address as an ELF file states it, before the loader adds its bias.
struct FileAddress {
  uint64_t value = 0;

  auto operator<=>(const FileAddress&) const = default;
};

/// A half-open range of addresses.
struct Range {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - start; }
  bool empty() const { return end <= start; }
  bool contains(uint64_t address) const { return address >= start && address < end; }
  bool operator==(const Range&) const = default;
};

/// Reads the low `bits` bits of `value` as a two's complement number.
constexpr int64_t sign_extend(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// Address arithmetic wraps, as it does on the target.
constexpr uint64_t offset_by(uint64_t address, int64_t offset) { return address + static_cast<uint64_t>(offset); }

}  // namespace pmp
