#pragma once

#include <cstdint>

#include "arch/registers.h"

namespace pmp {

constexpr Reg kMipsResult = 2;
constexpr Reg kMipsSp = 29;
constexpr Reg kMipsLink = 31;

/// The fields of an instruction, under the names of the MIPS32 manual.
struct MipsWord {
  uint32_t bits;

  uint32_t opcode() const { return bits >> 26; }
  Reg rs() const { return bits >> 21 & 31; }
  Reg rt() const { return bits >> 16 & 31; }
  Reg rd() const { return bits >> 11 & 31; }
  uint32_t function() const { return bits & 63; }
  uint16_t unsigned_immediate() const { return static_cast<uint16_t>(bits); }
  int64_t immediate() const { return static_cast<int16_t>(bits); }
};

namespace mips_opcode {
constexpr uint32_t kSpecial = 0x00;
constexpr uint32_t kAddImmediate = 0x09;
constexpr uint32_t kOrImmediate = 0x0d;
constexpr uint32_t kLoadWord = 0x23;
}  // namespace mips_opcode

/// The functions of mips_opcode::kSpecial.
namespace mips_function {
constexpr uint32_t kAdd = 0x21;
constexpr uint32_t kOr = 0x25;
}  // namespace mips_function

}  // namespace pmp
