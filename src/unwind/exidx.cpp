#include "unwind/exidx.h"

#include <elf.h>

#include "base/error.h"

namespace pmp {
namespace {

/// Follows the virtual stack pointer as a register plus an offset.
class ExidxMachine {
 public:
  std::optional<Rule> run(ByteView opcodes) {
    ByteCursor cursor(opcodes);
    while (!cursor.done()) {
      const uint8_t op = cursor.u8();
      if (op == 0xb0) break;
      if (!step(op, cursor)) return std::nullopt;
    }
    Rule rule;
    rule.source = Rule::Source::exidx;
    rule.cfa = popped(kSp) ? places_[kSp] : Place::value(base_, offset_);
    rule.return_address = popped(kLr) ? places_[kLr] : Place::value(kLr);
    if (popped(kPc)) rule.return_address = places_[kPc];
    for (Reg reg = 4; reg <= 11; ++reg) {
      if (popped(reg)) rule.saved.push_back({reg, places_[reg]});
    }
    return rule;
  }

 private:
  static constexpr Reg kSp = 13;
  static constexpr Reg kLr = 14;
  static constexpr Reg kPc = 15;

  bool popped(Reg reg) const { return places_[reg].kind != Place::Kind::unknown; }

  void pop(RegisterSet registers) {
    for (Reg reg = 0; reg <= kPc; ++reg) {
      if ((registers & bit(reg)) == 0) continue;
      places_[reg] = Place::memory(base_, offset_);
      offset_ += 4;
    }
  }

  bool step(uint8_t op, ByteCursor& cursor) {
    if (op < 0x80) {
      offset_ += int64_t{(op & 0x3f) + 1} * (op < 0x40 ? 4 : -4);
    } else if (op < 0x90) {
      const RegisterSet registers = (op & 15U) << 12 | unsigned{cursor.u8()} << 4;
      pop(registers);
      return registers != 0;  // An empty set is a refusal to unwind.
    } else if (op < 0xa0) {
      base_ = op & 15U;
      offset_ = 0;
      return base_ != kSp && base_ != kPc && !popped(base_);
    } else if (op < 0xb0) {
      pop(bits(4, static_cast<Reg>(4 + (op & 7))) | ((op & 8) != 0 ? bit(kLr) : 0));
    } else if (op == 0xb1) {
      pop(cursor.u8() & 15U);
    } else if (op == 0xb2) {
      offset_ += 0x204 + static_cast<int64_t>(cursor.varint() & 0xfffffff) * 4;
    } else if (op == 0xb3 || op == 0xc8 || op == 0xc9) {  // Floating-point registers only move the pointer.
      offset_ += ((cursor.u8() & 15) + 1) * 8 + (op == 0xb3 ? 4 : 0);
    } else if (op >> 3 == 0x17 || op >> 3 == 0x1a) {
      offset_ += ((op & 7) + 1) * 8 + (op < 0xc0 ? 4 : 0);
    } else {
      return false;
    }
    return true;
  }

  Reg base_ = kSp;
  int64_t offset_ = 0;
  std::array<Place, 16> places_{};
};

uint32_t word_at(ElfFile& binary, uint64_t address) {
  return static_cast<uint32_t>(binary.head().arch->load(ByteCursor(binary.bytes_at({address})).take(4)));
}

uint64_t prel31_at(ElfFile& binary, uint64_t address) {
  return offset_by(address, sign_extend(word_at(binary, address), 31));
}

/// The opcodes of the entry at `address`, which is in the index itself or in .ARM.extab.
Bytes opcodes_at(ElfFile& binary, uint64_t address) {
  uint32_t word = word_at(binary, address);
  int first_bytes = 3;
  uint32_t more_words = 0;
  if (word >> 31 == 0) {  // A personality routine of the compiler's, whose data starts with the opcodes.
    address += 4;
    word = word_at(binary, address);
    more_words = word >> 24;
  } else if (word >> 24 != 0x80) {
    first_bytes = 2;
    more_words = word >> 16 & 0xff;
  }
  Bytes opcodes;
  for (uint64_t i = 0; i <= more_words; ++i) {
    word = word_at(binary, address + 4 * i);
    for (int byte = i == 0 ? first_bytes : 4; byte-- > 0;) opcodes.push_back(static_cast<char>(word >> (8 * byte)));
  }
  return opcodes;
}

std::optional<Rule> look_up(ElfFile& binary, const Segment& index, FileAddress address) {
  constexpr uint32_t kCantUnwind = 1;
  uint64_t low = 0;
  uint64_t high = index.file_size / 8;
  while (low < high) {
    const uint64_t middle = (low + high) / 2;
    if ((prel31_at(binary, index.address + middle * 8) & ~uint64_t{1}) <= address.value) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return std::nullopt;
  const uint64_t content = index.address + low * 8 - 4;
  const uint32_t word = word_at(binary, content);
  if (word == kCantUnwind) return std::nullopt;
  return translate_exidx(opcodes_at(binary, word >> 31 != 0 ? content : prel31_at(binary, content)));
}

}  // namespace

std::optional<Rule> translate_exidx(ByteView opcodes) {
  try {
    return ExidxMachine().run(opcodes);
  } catch (const FormatError&) {
    return std::nullopt;
  }
}

std::optional<Rule> exidx_rule(ElfFile& binary, FileAddress address) {
  if (!binary.head().arch->uses_exidx) return std::nullopt;
  try {
    for (const Segment& segment : binary.head().segments) {
      if (segment.type == PT_ARM_EXIDX) return look_up(binary, segment, address);
    }
  } catch (const FormatError&) {
    // The index points outside the file. Code analysis takes over.
  }
  return std::nullopt;
}

}  // namespace pmp
