#include "unwind/analysis/machine.h"

#include <algorithm>

namespace pmp {

using Kind = Symbolic::Kind;

Machine::Machine(const Arch& arch) : arch_(&arch), registers_(arch.register_names.count()) {
  for (Reg reg = 0; reg < arch.register_names.count(); ++reg) registers_[reg] = Symbolic::initial(reg);
}

void Machine::set(Reg reg, const Symbolic& value) {
  if (reg == kNoRegister) return;
  Symbolic& held = reg == kBranchTarget ? branch_target_ : registers_[reg];
  const RegisterSet preserved = arch_->callee_saved | bit(arch_->link);
  const auto matters = [&](const Symbolic& content) {
    return content.kind == Kind::relative && (content.base == arch_->sp || (preserved & bit(content.base)) != 0);
  };
  if (reg == arch_->sp || matters(held) || matters(value)) ++revision_;
  held = value;
}

Symbolic Machine::plus(Symbolic value, int64_t amount) const {
  if (value.kind == Kind::stale && amount == 0) return value;
  if (value.kind == Kind::unknown || value.kind == Kind::stale) return {};
  value.amount = arch_->to_signed(offset_by(static_cast<uint64_t>(value.amount), amount));
  return value;
}

Symbolic Machine::address_of(const Effect& effect) const {
  return plus(effect.base == kNoRegister ? Symbolic{Kind::constant} : (*this)[effect.base], effect.amount);
}

Symbolic Machine::load(const Symbolic& address) const {
  if (address.kind != Kind::relative && address.kind != Kind::constant) return {};
  for (const Slot& slot : slots_) {
    if (slot.address == address) return slot.content;
  }
  if (address.amount != static_cast<int32_t>(address.amount)) return {};
  return {Kind::loaded, address.base, static_cast<int32_t>(address.amount)};
}

void Machine::store(const Symbolic& address, const Symbolic& content) {
  constexpr size_t kMaxSlots = 48;
  if (address.kind != Kind::relative) return;
  strayed_ |= content.kind == Kind::stale && address.base == arch_->sp;
  const auto same =
      std::find_if(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.address == address; });
  if (same != slots_.end()) {
    if (same->content.kind == Kind::relative || content.kind == Kind::relative) ++revision_;
    same->content = content;
    return;
  }
  // Ordinary data is not worth a slot: it never overwrites a saved register that is still needed.
  const bool on_stack = address.base == arch_->sp || sp().is_relative_to(address.base);
  if (!on_stack || (content.kind != Kind::relative && content.kind != Kind::stale)) return;
  if (slots_.size() == kMaxSlots) slots_.pop_back();
  slots_.push_back({address, content});
  ++revision_;
}

Symbolic Machine::result_of(const Effect& effect) const {
  const Symbolic zero{Kind::constant};
  const Symbolic& first = effect.base == kNoRegister ? zero : (*this)[effect.base];
  // Of set_bits, `other` is a shift.
  const bool has_second = effect.other != kNoRegister && effect.kind != Effect::Kind::set_bits;
  const Symbolic& second = has_second ? (*this)[effect.other] : zero;
  switch (effect.kind) {
    case Effect::Kind::add: return address_of(effect);
    case Effect::Kind::load: return load(address_of(effect));
    case Effect::Kind::add_reg:
      if (first.kind == Kind::constant) return plus(second, first.amount);
      return second.kind == Kind::constant ? plus(first, second.amount) : Symbolic{};
    case Effect::Kind::sub_reg:
      return second.kind == Kind::constant ? plus(first, static_cast<int64_t>(0 - static_cast<uint64_t>(second.amount)))
                                           : Symbolic{};
    case Effect::Kind::set_bits: {
      if (first.kind != Kind::constant) return {};
      const uint64_t kept = static_cast<uint64_t>(first.amount) & ~(uint64_t{0xffff} << effect.other);
      return plus(zero, static_cast<int64_t>(kept | static_cast<uint64_t>(effect.amount) << effect.other));
    }
    default: return {};
  }
}

void Machine::execute(const Instruction& instruction) {
  for (const Effect& effect : instruction.effects) {
    if (effect.kind == Effect::Kind::store) {
      store(address_of(effect), effect.reg < kRegisterCount ? registers_[effect.reg] : Symbolic{});
    } else {
      set(effect.reg, result_of(effect));
    }
  }
  if (instruction.flow == Instruction::Flow::syscall) set(arch_->syscall_result, {});
}

void Machine::return_from_call(uint16_t popped) {
  for (Reg reg = 0; reg < arch_->register_names.count(); ++reg) {
    if (((arch_->callee_saved | bit(arch_->sp)) & bit(reg)) == 0) set(reg, {});
  }
  set(arch_->link, {Kind::stale});
  if (popped != 0) set(arch_->sp, plus(sp(), popped));
}

Symbolic Machine::pending_return_address() const {
  return arch_->call_pushes_return_address() ? load(sp()) : registers_[arch_->link];
}

}  // namespace pmp
