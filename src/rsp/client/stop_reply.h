#pragma once

#include <optional>
#include <string>

#include "arch/arch.h"
#include "linux/signals.h"

namespace pmp {

/// `pPID.TID`, or a bare id.
struct ThreadId {
  int pid = 0;
  int tid = 0;
  bool qualified = true;  ///< By its process.

  static std::optional<ThreadId> parse(std::string_view text);
  std::string text() const;
};

/// Whether this can go into a request as a thread's id.
bool is_thread_id(std::string_view text);

struct StopReply {
  enum class Kind : uint8_t { stopped, exec, ended, other };
  /// What has stopped the thread. gdbserver names the events only after Stub::enable_trace_events().
  enum class Reason : uint8_t { signal, breakpoint, fork, vfork_done };

  Kind kind = Kind::other;
  ThreadId thread;
  int signal = 0;                                     ///< In GDB's numbering; 0 for a stop that we asked for.
  int wait_status = 0;                                ///< If it has ended.
  std::vector<std::pair<uint32_t, Bytes>> expedited;  ///< Registers by the stub's numbers, in the target's byte order.
  std::string thread_text;  ///< As the stub spelled it, which for an RTOS's task may be any address.
  Reason reason = Reason::signal;
  int child = 0;  ///< The process that a fork or vfork has made.

  /// Nothing for "OK" and for errors.
  static std::optional<StopReply> parse(std::string_view text);
  std::optional<uint64_t> register_value(const Arch& arch, uint32_t number) const;
};

}  // namespace pmp
