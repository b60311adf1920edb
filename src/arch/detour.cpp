#include "arch/detour.h"

#include <algorithm>

#include "arch/decoder.h"

namespace pmp {

std::optional<Detour> ReplacedInstruction::emulated() const {
  const auto is_sum = [](const Effect& effect) {
    return effect.kind == Effect::Kind::add && effect.reg != kNoRegister && effect.base != kBranchTarget;
  };
  if (instruction.condition != Instruction::kAlways || (instruction.effects.empty() && !instruction.target) ||
      !std::all_of(instruction.effects.begin(), instruction.effects.end(), is_sum)) {
    return std::nullopt;
  }
  const auto emulate = [&cpu = arch, original = instruction, behind = next()](Registers& registers) {
    uint64_t target = behind;
    for (const Effect& effect : original.effects) {
      const uint64_t base = effect.base == kNoRegister ? 0 : registers.value[effect.base];
      const uint64_t sum = offset_by(base, effect.amount) & cpu.word_mask();
      effect.reg == kBranchTarget ? void(target = sum) : registers.set(effect.reg, sum);
    }
    if (original.flow == Instruction::Flow::call) registers.set(cpu.link, behind);
    target = original.target.value_or(target) & cpu.word_mask();
    registers.pc = cpu.untagged(target);
    registers.thumb = registers.pc != target;
  };
  return Detour{instruction.size, emulate};
}

Detour ReplacedInstruction::branch_on_bits(Reg reg, uint64_t mask, bool if_set) const {
  const Address taken = arch.untagged(instruction.target.value_or(0));
  const Address not_taken = arch.untagged(next());
  return {instruction.size, [=](Registers& registers) {
            registers.pc = ((registers.value[reg] & mask) != 0) == if_set ? taken : not_taken;
          }};
}

std::optional<Detour> plan_detour(const Arch& arch, ByteView code, Address pointer) {
  const InstructionSet& set = instruction_set_of(arch);
  auto instruction = set.make_decoder()->decode("", code, pointer);
  if (set.plan_detour == nullptr || !instruction || instruction->size > code.size()) return std::nullopt;
  const Instruction::Flow flow = instruction->flow;
  if (flow == Instruction::Flow::trap || flow == Instruction::Flow::syscall || flow == Instruction::Flow::table)
    return std::nullopt;
  return set.plan_detour({arch, std::move(*instruction), code, pointer});
}

}  // namespace pmp
