#include "symbols/listing.h"

#include <bit>
#include <map>

namespace pmp {

std::vector<ListedInstruction> list_instructions(Code& code, const SymbolTable::Symbol& function) {
  std::vector<ListedInstruction> listing;
  std::map<uint64_t, uint64_t> data;
  int conditional = 0;
  for (uint64_t address = function.range.start; address < function.range.end && !code.bytes_at(address).empty();) {
    if (!data.empty() && data.begin()->first <= address) {
      address = std::max(address, data.extract(data.begin()).mapped());
      continue;
    }
    const CodePointer pointer = address | (function.thumb ? 1 : 0);
    const Instruction* instruction = code.at(pointer);
    if (instruction == nullptr) {
      address += code.instruction_set().alignment;
      continue;
    }
    listing.push_back({pointer, *instruction});
    if (conditional > 0) listing.back().instruction.condition = Instruction::kSomeCondition;
    conditional = instruction->if_then != 0 ? 4 - std::countr_zero(instruction->if_then) : std::max(conditional - 1, 0);
    if (!instruction->data.empty()) data[instruction->data.start] = instruction->data.end;
    address += instruction->size;
  }
  code.forget_instructions();
  return listing;
}

}  // namespace pmp
