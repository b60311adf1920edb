#include "arch/registers.h"

#include "arch/arch.h"
#include "base/text.h"

namespace pmp {

RegisterLayout::RegisterLayout(const Arch& arch, std::string_view names) : arch_(&arch) {
  for (const std::string_view name : split(names, ' ')) add(name, arch.word_size);
}

Reg RegisterLayout::add(std::string_view name, uint32_t size) {
  Reg role = arch_->register_named(name);
  if (name == "pc" || name == "rip" || name == "eip") role = kPc;
  if (name == "cpsr") role = kStatus;
  if (name.starts_with("orig_")) role = kSyscallEntry;
  if (role != kNoRegister && size <= 8) fields_.push_back({role, size_, size});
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

std::optional<Registers> RegisterLayout::decode(ByteView block) const {
  Registers registers;
  for (const Field& field : fields_) {
    if (field.role < kRegisterCount && field.offset + field.size <= block.size()) {
      registers.set(field.role, load_number(&block[field.offset], field.size));
    }
  }
  const auto pc = read(block, kPc);
  if (!pc || !registers.has(arch_->sp)) return std::nullopt;
  registers.pc = *pc;
  registers.thumb = (read(block, kStatus).value_or(0) & arch_->thumb_status_bit) != 0;
  return registers;
}

}  // namespace pmp
