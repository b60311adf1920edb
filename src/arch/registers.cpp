#include "arch/registers.h"

#include "arch/arch.h"
#include "arch/cortex_m.h"
#include "base/text.h"

namespace pmp {

RegisterLayout::RegisterLayout(const Arch& arch, std::string_view names) : arch_(&arch) {
  for (const std::string_view name : split(names, ' ')) add(name, arch.word_size);
}

Reg RegisterLayout::add(std::string_view name, uint32_t size) {
  Reg role = arch_->register_named(name);
  if (arch_->is_riscv() && name.starts_with('x')) {
    const auto number = parse_integer<Reg>(name.substr(1)).value_or(0);
    role = number > 0 && number < kRegisterCount ? number : kNoRegister;
  }
  if (name == "pc" || (name == "r15" && arch_->has_thumb()) || name == "rip" || name == "eip") role = kPc;
  if (name == "cpsr" || name == "xpsr") role = kStatus;
  if (name == "psp" || name == "sp_process") role = kProcessSp;
  if (name.starts_with("orig_")) role = kSyscallEntry;
  if (role != kNoRegister && size > 0 && size <= 8) fields_.push_back({role, size_, size});
  size_ += size;
  return role;
}

const RegisterLayout::Field* RegisterLayout::find(Reg role, size_t block_size) const {
  for (const Field& field : fields_) {
    if (field.role == role && field.offset + field.size <= block_size) return &field;
  }
  return nullptr;
}

std::optional<uint64_t> RegisterLayout::read(ByteView block, Reg role) const {
  const Field* field = find(role, block.size());
  if (field == nullptr) return std::nullopt;
  return load_number(&block[field->offset], field->size);
}

void RegisterLayout::write(Bytes& block, Reg role, uint64_t value) const {
  if (const Field* field = find(role, block.size())) std::memcpy(&block[field->offset], &value, field->size);
}

void RegisterLayout::assign(Registers& registers, Reg role, uint64_t value) const {
  if (role < kRegisterCount) registers.set(role, value);
  if (role == kPc) registers.pc = value;
  if (role == kProcessSp) registers.process_sp = value;
  if (role == kStatus) registers.thumb = (value & arch_->thumb_status_bit) != 0;
  if (role == kStatus && arch_->is_cortex_m()) registers.exception = cortex_m::exception_in(value);
  registers.thumb |= arch_->is_cortex_m();
}

std::optional<Registers> RegisterLayout::decode(ByteView block) const {
  Registers registers;
  for (const Field& field : fields_) {
    if (field.offset + field.size <= block.size()) {
      assign(registers, field.role, load_number(&block[field.offset], field.size));
    }
  }
  return find(kPc, block.size()) != nullptr && registers.has(arch_->sp) ? std::optional(registers) : std::nullopt;
}

}  // namespace pmp
