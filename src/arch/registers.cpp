#include "arch/registers.h"

#include "arch/arch.h"
#include "base/text.h"

namespace pmp {
namespace {

bool is_one_of(std::string_view spellings, std::string_view name) {
  for (; !spellings.empty(); spellings = cut(spellings, '/').second) {
    if (cut(spellings, '/').first == name) return true;
  }
  return false;
}

}  // namespace

Reg RegisterNames::role_of(std::string_view name) const {
  for (Reg reg = 0; reg < count(); ++reg) {
    if (is_one_of(general[reg], name)) return reg;
  }
  if (is_one_of(pc, name)) return RegisterLayout::kPc;
  if (is_one_of(status, name)) return RegisterLayout::kStatus;
  if (is_one_of(syscall_entry, name)) return RegisterLayout::kSyscallEntry;
  return is_one_of(process_sp, name) ? RegisterLayout::kProcessSp : kNoRegister;
}

RegisterLayout::RegisterLayout(const Arch& arch, std::string_view names) : arch_(&arch) {
  for (const std::string_view entry : split(names, ' ')) {
    const auto [name, size] = cut(entry, ':');
    add(name, parse_integer<uint32_t>(size).value_or(arch.word_size));
  }
}

Reg RegisterLayout::add(std::string_view name, uint32_t size) {
  const Reg role = arch_->register_names.role_of(name);
  if (role != kNoRegister && size > 0 && size <= 8) fields_.push_back({role, size_, size});
  size_ += size;
  return role;
}

uint32_t RegisterLayout::word_offset(const Field& field) const {
  const bool low_word_is_last = arch_->byte_order == ByteOrder::big && field.size > arch_->word_size;
  return field.offset + (low_word_is_last ? field.size - arch_->word_size : 0);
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
  return arch_->load(block.substr(field->offset, field->size)) & arch_->word_mask();
}

void RegisterLayout::write(Bytes& block, Reg role, uint64_t value) const {
  const Field* field = find(role, block.size());
  if (field == nullptr || read(block, role) == value) return;
  // A 64-bit CPU that runs a 32-bit program keeps its registers sign-extended.
  const auto extended = static_cast<uint64_t>(arch_->to_signed(value));
  block.replace(field->offset, field->size, arch_->encode(extended, field->size));
}

void RegisterLayout::assign(Registers& registers, Reg role, uint64_t value) const {
  value &= arch_->word_mask();
  if (role < kRegisterCount) registers.set(role, value);
  if (role == kPc) registers.pc = value;
  if (role == kProcessSp) registers.process_sp = value;
  if (role == kStatus) {
    registers.thumb = (value & arch_->thumb_status_bit) != 0;
    if (const auto& exceptions = arch_->bare_metal.exceptions) registers.exception = value & exceptions->number_mask;
  }
  registers.thumb |= arch_->always_thumb;
}

std::optional<Registers> RegisterLayout::decode(ByteView block) const {
  Registers registers;
  for (const Field& field : fields_) {
    if (field.offset + field.size <= block.size()) {
      assign(registers, field.role, arch_->load(block.substr(field.offset, field.size)));
    }
  }
  return find(kPc, block.size()) != nullptr && registers.has(arch_->sp) ? std::optional(registers) : std::nullopt;
}

}  // namespace pmp
