#include "trace/debuggee.h"

namespace pmp {

bool change_registers(const RegisterLayout& layout, const Registers& registers, Bytes& block) {
  const Bytes before = block;
  for (Reg reg = 0; reg < kRegisterCount; ++reg) {
    if (registers.has(reg)) layout.write(block, reg, registers.value[reg]);
  }
  layout.write(block, RegisterLayout::kPc, registers.pc);
  const uint64_t thumb = layout.arch().thumb_status_bit;
  if (const auto status = layout.read(block, RegisterLayout::kStatus))
    layout.write(block, RegisterLayout::kStatus, (*status & ~thumb) | (registers.thumb ? thumb : 0));
  return block != before;
}

}  // namespace pmp
