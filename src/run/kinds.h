#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The small sets of alternatives that capture, recordings and reports all speak of.

namespace pmp {

/// Why a stack ends where it does. The numbers are part of the recording format.
enum class StackEnd : uint8_t {
  complete,      ///< At the start of the process or the thread.
  no_rule,       ///< Nothing says how to go on, or what does leads nowhere.
  short_copy,    ///< The caller's frame is outside the memory that was copied.
  no_register,   ///< The rule needs a register that can't be read without a stop.
  unknown_code,  ///< The pc is in no mapping that pmp has seen.
  too_deep,      ///< It has more frames than the unwinder follows.
  not_stopped,   ///< The thread was left alone, as a stop would have done harm.
};

/// Why the target was held. The numbers are part of the recording format.
enum class StopCause : uint8_t { sample, attach, detach, signal, lost_link };
constexpr size_t kStopCauses = 5;

/// What a thread waits for. Only a lock has a holder. The numbers are part of the recording format.
enum class WaitKind : uint8_t { lock, queue, semaphore, event };
constexpr auto names_of(WaitKind /*any*/) {
  return std::to_array<std::string_view>({"lock", "queue", "semaphore", "event"});
}

// Each of the following is stored in recordings, and shown in JSON, under the names that names_of() gives.

enum class Mode : uint8_t { cpu, wall };
constexpr auto names_of(Mode /*any*/) { return std::to_array<std::string_view>({"cpu", "wall"}); }

enum class TargetKind : uint8_t { local, remote };
constexpr auto names_of(TargetKind /*any*/) { return std::to_array<std::string_view>({"local", "remote"}); }

/// How a remote target was sampled.
enum class StopMethod : uint8_t { batch, thread, interrupt, halt, halt_and_batch, no_halt, agent };
constexpr auto names_of(StopMethod /*any*/) {
  return std::to_array<std::string_view>(
      {"batch", "thread", "interrupt", "halt", "halt and batch", "no-halt", "agent"});
}

template <typename Enum>
concept NamedEnum = requires(Enum value) {
  names_of(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

}  // namespace pmp
