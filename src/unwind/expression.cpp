#include "unwind/expression.h"

#include <dwarf.h>

namespace pmp {
namespace {

std::optional<uint64_t> apply_operator(uint8_t code, uint64_t a, uint64_t b) {
  const auto compared = static_cast<int64_t>(a) <=> static_cast<int64_t>(b);
  switch (code) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_ge: return std::is_gteq(compared);
    case DW_OP_gt: return std::is_gt(compared);
    case DW_OP_le: return std::is_lteq(compared);
    case DW_OP_lt: return std::is_lt(compared);
    default: return std::nullopt;
  }
}

std::optional<uint64_t> register_plus(const Arch& arch, const Registers& registers, uint64_t number, uint64_t offset) {
  if (arch.dwarf_pc != kNoRegister && number == arch.dwarf_pc) return registers.pc + offset;
  if (number >= kRegisterCount || !registers.has(static_cast<Reg>(number))) return std::nullopt;
  return registers.value[number] + offset;
}

}  // namespace

std::optional<uint64_t> evaluate(const Expression& expression, const Arch& arch, const Registers& registers,
                                 uint64_t cfa, const StackMemory& memory) {
  std::array<uint64_t, 16> stack{};
  size_t depth = 0;
  for (const auto& [code, first, second] : expression) {
    std::optional<uint64_t> result;
    if (code == DW_OP_nop || code == DW_OP_stack_value) continue;
    if (code == DW_OP_drop && depth >= 1) {
      --depth;
      continue;
    }
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
      result = code - DW_OP_lit0;
    } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
      result = first;
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      result = register_plus(arch, registers, code - DW_OP_breg0, first);
    } else if (code == DW_OP_bregx) {
      result = register_plus(arch, registers, first, second);
    } else if (code == DW_OP_call_frame_cfa) {
      result = cfa;
    } else if (code == DW_OP_dup && depth >= 1) {
      result = stack[depth - 1];
    } else if (code == DW_OP_deref && depth >= 1) {
      result = memory.word(stack[--depth]);
    } else if (code == DW_OP_plus_uconst && depth >= 1) {
      result = stack[--depth] + first;
    } else if (depth >= 2) {
      depth -= 2;
      result = apply_operator(code, stack[depth], stack[depth + 1]);
    }
    if (!result || depth == stack.size()) return std::nullopt;
    stack[depth++] = *result & arch.word_mask();
  }
  return depth == 0 ? std::nullopt : std::optional(stack[depth - 1]);
}

}  // namespace pmp
