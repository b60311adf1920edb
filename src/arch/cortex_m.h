#pragma once

#include <functional>

#include "arch/registers.h"

// Exceptions on Cortex-M, by the ARMv7-M and ARMv8-M architecture manuals ("Exception entry behavior").

namespace pmp::cortex_m {

/// The Debug Watchpoint and Trace unit's sample of the pc, which can be read while the core runs.
constexpr Address kPcSampleRegister = 0xe000101c;

/// The exception in which tasks are switched. It is the least urgent.
constexpr uint32_t kPendSv = 14;

/// Of xPSR. It is always set.
constexpr uint32_t kThumbBit = 1U << 24;

constexpr uint32_t exception_in(uint64_t xpsr) { return xpsr & 0x1ff; }
/// EXC_RETURN: what a handler finds in lr in place of a return address.
constexpr bool is_exception_return(uint64_t word) { return word >> 7 == 0x1ffffff; }
constexpr uint32_t kReturnToTask = 0xfffffffd;
constexpr uint32_t kReturnToTaskWithFloats = 0xffffffed;
constexpr bool returns_to_process_stack(uint64_t exc_return) { return (exc_return & 0xc) == 0xc; }

/// Sets `registers` to those of the interrupted code, from the frame at `start`. False if there is none.
bool unstack(uint64_t exc_return, Address start, const std::function<std::optional<uint64_t>(Address)>& word,
             Registers& registers);

}  // namespace pmp::cortex_m
