#include "arch/cortex_m/saved_registers.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace pmp {
namespace {

/// What a task switcher pushes below the frame that the core has pushed, from the lowest word up. "return" is the
/// exception return, "fp" is s16 to s31 if that says so, and "-" is any other word.
struct SwitcherFrame {
  std::string_view kernel;
  std::string_view words;
};

/// A kernel's ports differ, and the ELF file does not say which it has. Only the right one leads to a core's frame.
constexpr auto kSwitcherFrames = std::to_array<SwitcherFrame>({
    {"freertos", "r4 r5 r6 r7 r8 r9 r10 r11 return fp"},      // M4F, M7
    {"freertos", "return r4 r5 r6 r7 r8 r9 r10 r11"},         // M0, from version 11.1
    {"freertos", "- return r4 r5 r6 r7 r8 r9 r10 r11 fp"},    // M23, M33, M55
    {"freertos", "- - return r4 r5 r6 r7 r8 r9 r10 r11 fp"},  // The same, with TrustZone
    {"freertos", "r4 r5 r6 r7 r8 r9 r10 r11"},                // M3, and M0 before
    {"threadx", "return fp r4 r5 r6 r7 r8 r9 r10 r11"},
});

constexpr uint64_t kPlainReturn = 0xfffffffd;

std::optional<Registers> above_core_frame(const Arch& arch, const SwitchedOutTask& task, uint64_t exc_return,
                                          Address frame, Registers registers) {
  const std::optional<ExceptionFrames>& exceptions = arch.bare_metal.exceptions;
  const bool is_frame = exceptions && exceptions->is_exception_return(exc_return) &&
                        exceptions->is_on_process_stack(exc_return) &&
                        exceptions->unstack(exc_return, frame, task.word, registers) && registers.exception == 0;
  // Some ports leave the Thumb bit in a new task's pc.
  registers.pc = arch.untagged(registers.pc);
  return is_frame && task.is_code(registers.pc) ? std::optional(registers) : std::nullopt;
}

std::optional<Registers> by_switcher_frame(const Arch& arch, const SwitchedOutTask& task, std::string_view words) {
  constexpr uint64_t kFloatingPointBytes = 64;
  Registers registers;
  uint64_t exc_return = kPlainReturn;
  Address at = task.sp;
  for (const std::string_view name : split(words, ' ')) {
    if (name == "fp") {
      at += (exc_return & 0x10) == 0 ? kFloatingPointBytes : 0;
      continue;
    }
    const uint64_t value = task.word(at).value_or(0);
    at += 4;
    if (name == "return") exc_return = value;
    if (const Reg reg = arch.register_names.role_of(name); reg < kRegisterCount) registers.set(reg, value);
  }
  return above_core_frame(arch, task, exc_return, at, registers);
}

/// Zephyr keeps the switcher's part in the control block, and only the low byte of the exception return.
std::optional<Registers> by_control_block(const Arch& arch, const SwitchedOutTask& task) {
  Registers registers;
  for (Reg reg = 4; reg <= 11; ++reg) {
    if (const auto value = task.member(fmt::format("callee_saved.v{}", reg - 3))) registers.set(reg, *value);
  }
  const uint64_t exc_return = task.member("arch.mode_exc_return").value_or(kPlainReturn) | 0xffffff00;
  return above_core_frame(arch, task, exc_return, task.sp, registers);
}

}  // namespace

std::optional<Registers> saved_cortex_m_registers(const Arch& arch, const SwitchedOutTask& task) {
  if (task.kernel == "zephyr") return by_control_block(arch, task);
  for (const auto& [kernel, words] : kSwitcherFrames) {
    if (auto registers = kernel == task.kernel ? by_switcher_frame(arch, task, words) : std::nullopt) return registers;
  }
  return std::nullopt;
}

}  // namespace pmp
