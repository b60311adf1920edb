#include "trace/code_checks.h"

#include <algorithm>

#include "symbols/listing.h"

namespace pmp {

bool jumps_to_own_start(Code& code, const SymbolTable::Symbol& function) {
  const std::vector<ListedInstruction> listing = list_instructions(code, function);
  return std::any_of(listing.begin(), listing.end(), [&](const ListedInstruction& each) {
    return each.instruction.flow == Instruction::Flow::jump && each.instruction.target == listing[0].address;
  });
}

bool is_instruction_after_call(ModuleRules& rules, CodePointer return_address) {
  Code& code = rules.code();
  const uint64_t address = code.arch().untagged(return_address);
  const auto call = code.call_before(return_address);
  if (!call || code.bytes_at(address).empty() || rules.module().symbols().starting_at({address}) != nullptr)
    return false;
  const SymbolTable::Symbol* caller = rules.module().symbols().covering({address - 1});
  if (caller != nullptr && !caller->range.contains(address)) return false;
  if (!code.instruction_set().constants_among_code) return true;
  // Whatever could be the load of a constant from there counts, which errs on the safe side.
  constexpr uint64_t kReach = 4096;
  const uint64_t step = address == return_address ? 4 : 2;
  const Range near{std::max(address - std::min(address, kReach), caller == nullptr ? 0 : caller->range.start),
                   std::min(address + kReach, caller == nullptr ? UINT64_MAX : caller->range.end)};
  for (uint64_t at = near.start; at < near.end; at += step) {
    const Instruction* load = code.at(at | (return_address & 1));
    if (load != nullptr && load->flow != Instruction::Flow::table && load->data.contains(address)) return false;
  }
  const auto callee = code.call_target(*call);
  return !callee || code.returns(*callee);
}

}  // namespace pmp
