#include <array>

#include "arch/arch.h"
#include "arch/cortex_m/saved_registers.h"

// By the ARMv7-M and ARMv8-M architecture manuals: "Exception entry behavior" and "The system address map".

namespace pmp {
namespace {

constexpr uint32_t kXpsrThumb = 1U << 24;  // It is always set.
constexpr uint32_t kXpsrException = 0x1ff;
constexpr uint32_t kXpsrRealigned = 0x200;
constexpr uint32_t kXpsrIfThen = 0x0600fc00;

bool unstack_cortex_m(uint64_t exc_return, Address start, const ExceptionFrames::ReadWord& word, Registers& registers) {
  constexpr std::array<Reg, 6> kStacked{0, 1, 2, 3, 12, 14};
  constexpr Reg kSp = 13;
  constexpr uint64_t kCalleeState = 0x28;
  constexpr uint64_t kBasicFrame = 0x20;
  constexpr uint64_t kExtendedFrame = 0x68;
  // ARMv8-M puts a signature, a spare word and r4 to r11 first when it leaves secure code.
  const bool with_callee_state = (exc_return & 0x20) == 0;
  const Address frame = start + (with_callee_state ? kCalleeState : 0);
  const auto pc = word(frame + 24);
  const auto xpsr = word(frame + 28);
  if (!pc || !xpsr || (*xpsr & kXpsrThumb) == 0) return false;
  for (Reg reg = 4; with_callee_state && reg <= 11; ++reg) {
    if (const auto value = word(start + 4 * (reg - 2))) registers.set(reg, *value);
  }
  for (size_t i = 0; i < kStacked.size(); ++i) {
    if (const auto value = word(frame + 4 * i)) registers.set(kStacked[i], *value);
  }
  const bool with_floating_point = (exc_return & 0x10) == 0;
  const bool realigned = (*xpsr & kXpsrRealigned) != 0;
  registers.set(kSp, frame + (with_floating_point ? kExtendedFrame : kBasicFrame) + (realigned ? 4 : 0));
  registers.pc = *pc;
  registers.thumb = true;
  registers.exception = *xpsr & kXpsrException;
  return true;
}

ExceptionFrames cortex_m_exceptions() {
  constexpr uint32_t kPendSv = 14;
  return {
      .number_mask = kXpsrException,
      .task_switch = kPendSv,
      .returns_to_task = {0xfffffffd, 0xffffffed},  // Without and with floating-point state.
      .is_exception_return = [](uint64_t word) { return word >> 7 == 0x1ffffff; },
      .is_on_process_stack = [](uint64_t exc_return) { return (exc_return & 0xc) == 0xc; },
      .unstack = unstack_cortex_m,
  };
}

/// A vector table starts with the initial stack pointer and the reset handler.
std::optional<Address> sp_in_vector_table(ByteView segment, Address entry) {
  if (segment.size() < 8 || load_number(&segment[4], 4) != (entry | 1)) return std::nullopt;
  return load_number(segment.data(), 4);
}

std::optional<ProcessSpReader> find_mrs_from_psp(ByteView code, Address address) {
  constexpr Reg kHighestPlain = 12;
  constexpr uint32_t kMrsFromPsp = 0x8009f3ef;
  for (size_t at = 0; at + 4 <= code.size(); at += 2) {
    const uint64_t word = load_number(&code[at], 4);
    const auto reg = static_cast<Reg>(word >> 24 & 15);
    if ((word & 0xf0ffffffU) == kMrsFromPsp && reg <= kHighestPlain) {
      return ProcessSpReader{address + at, 4, reg, kXpsrIfThen};
    }
  }
  return std::nullopt;
}

/// Tag_CPU_arch is followed by Tag_CPU_arch_profile.
bool is_for_m_profile(ByteView attributes) {
  for (size_t at = 0; at + 4 <= attributes.size(); ++at) {
    if (attributes[at] == 6 && attributes.substr(at + 2, 2) == "\7M") return true;
  }
  return false;
}

}  // namespace

const Arch& arch_cortex_m() {
  static const Arch arch = [] {
    Arch table = arch_armhf();
    table.name = "cortex-m";
    table.stub = {.usual_registers = "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc xpsr"};
    table.variant = {.of = &arch_armhf(),
                     .section = ".ARM.attributes",
                     .is_marked = is_for_m_profile,
                     .certain_register = "xpsr",
                     .confirming_register = "psp"};
    table.register_names.status = "xpsr/cpsr";
    table.register_names.process_sp = "psp/sp_process";
    table.thumb_status_bit = kXpsrThumb;
    table.always_thumb = true;
    table.signal_frames.clear();
    table.breakpoint = {};
    table.bare_metal = {
        .system_registers = {RegisterLayout::kStatus, RegisterLayout::kProcessSp},
        .peripherals = {{0x40000000, 0x60000000}, {0xa0000000, UINT64_MAX}},
        .pc_sample_register = 0xe000101c,  // DWT_PCSR
        .exceptions = cortex_m_exceptions(),
        .initial_sp = sp_in_vector_table,
        .find_process_sp_reader = find_mrs_from_psp,
        .saved_registers = saved_cortex_m_registers,
    };
    return table;
  }();
  return arch;
}

}  // namespace pmp
