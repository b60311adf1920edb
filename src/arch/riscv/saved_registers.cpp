#include "arch/riscv/saved_registers.h"

#include <elf.h>
#include <fmt/format.h>

#include "base/text.h"

namespace pmp {
namespace {

/// `words` names the saved registers from `start` up; "-" is any other word. The task's own stack begins at `end`.
Registers read_saved(const Arch& arch, const SwitchedOutTask& task, std::string_view words, Address start,
                     Address end) {
  Registers registers;
  for (const std::string_view name : split(words, ' ')) {
    const Reg role = arch.register_names.role_of(name);
    const auto value = role == kNoRegister ? std::nullopt : task.word(start);
    if (value && role == RegisterLayout::kPc) registers.pc = *value;
    if (value && role < kRegisterCount) registers.set(role, *value);
    start += arch.word_size;
  }
  registers.set(arch.sp, end);
  return registers;
}

/// Its versions differ in where mstatus is. A saved mstatus has machine mode as the previous one, and interrupts off.
std::optional<Registers> of_freertos(const Arch& arch, const SwitchedOutTask& task) {
  constexpr std::string_view kGeneral =
      "ra t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
  constexpr uint64_t kDirtyFloatingPoint = 0x6000;
  const auto at = [&](uint64_t index) { return task.sp + index * arch.word_size; };
  const auto has_status = [&](uint64_t index) { return (task.word(at(index)).value_or(0) & 0x1808) == 0x1800; };
  const uint64_t second = task.word(at(1)).value_or(0);
  Registers registers;
  if (has_status(30) || (has_status(29) && !has_status(1))) {  // Up to version 11.2, and up to 10.4.
    registers = read_saved(arch, task, kGeneral, at(1), at(has_status(30) ? 31 : 30));
  } else if (has_status(1)) {
    // With configENABLE_FPU, 33 floating-point registers come first.
    const uint64_t width = (task.elf_flags & EF_RISCV_FLOAT_ABI) * 2;
    const uint64_t skipped = (second & kDirtyFloatingPoint) == kDirtyFloatingPoint ? 33 * width : 0;
    registers = read_saved(arch, task, kGeneral, at(2) + skipped, at(31) + skipped);
  }
  registers.pc = task.word(task.sp).value_or(0);
  return registers.has(arch.sp) ? std::optional(registers) : std::nullopt;
}

/// The first word tells a thread that was interrupted from one that has given way by itself.
std::optional<Registers> of_threadx(const Arch& arch, const SwitchedOutTask& task) {
  constexpr std::string_view kGaveWay = "- s11 s10 s9 s8 s7 s6 s5 s4 s3 s2 s1 s0 pc";
  constexpr std::string_view kInterrupted =
      "- s11 s10 s9 s8 s7 s6 s5 s4 s3 s2 s1 s0 t6 t5 t4 t3 t2 t1 t0 a7 a6 a5 a4 a3 a2 a1 a0 ra - pc";
  const uint64_t kind = task.word(task.sp).value_or(2);
  if (kind > 1) return std::nullopt;
  const bool with_floating_point = (task.elf_flags & EF_RISCV_FLOAT_ABI) != 0;
  const uint64_t words = kind == 0 ? (with_floating_point ? 29 : 16) : (with_floating_point ? 65 : 32);
  return read_saved(arch, task, kind == 0 ? kGaveWay : kInterrupted, task.sp, task.sp + words * arch.word_size);
}

std::optional<Registers> of_zephyr(const Arch& arch, const SwitchedOutTask& task) {
  constexpr int kSavedRegisters = 12;
  Registers registers;
  for (int i = 0; i < kSavedRegisters; ++i) {
    const std::string name = fmt::format("s{}", i);
    if (const auto value = task.member("callee_saved." + name))
      registers.set(arch.register_names.role_of(name), *value);
  }
  registers.set(arch.sp, task.sp);
  registers.pc = task.member("callee_saved.ra").value_or(0);
  return registers;
}

}  // namespace

std::optional<Registers> saved_riscv_registers(const Arch& arch, const SwitchedOutTask& task) {
  std::optional<Registers> registers;
  if (task.kernel == "freertos") registers = of_freertos(arch, task);
  if (task.kernel == "threadx") registers = of_threadx(arch, task);
  if (task.kernel == "zephyr") registers = of_zephyr(arch, task);
  return registers && task.is_code(registers->pc) ? registers : std::nullopt;
}

}  // namespace pmp
