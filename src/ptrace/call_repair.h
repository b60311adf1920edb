#pragma once

#include <array>
#include <optional>

#include "linux/short_count.h"
#include "ptrace/register_block.h"
#include "ptrace/wait_status.h"

// Undoing what a stop did to a thread's system call. A repair is one write of the registers, after which the thread
// needs nothing more from pmp.

namespace pmp {

/// The last few calls that a thread was seen to sleep in, and that a stop would have broken.
class SeenSleeps {
 public:
  void add(const Sleep& sleep);
  bool has(Address pc, uint64_t first_argument) const;

 private:
  std::array<std::pair<Address, uint64_t>, 8> calls_{};
  size_t added_ = 0;
};

struct RepairOptions {
  /// Let a sleep go on through restart_syscall, whatever seccomp filter the thread has.
  bool trust_seccomp = false;
  SeenSleeps seen;
};

/// What a stop did to a thread's system call.
struct CallOutcome {
  enum class Kind : uint8_t {
    no_call,  ///< The thread was in its own code.
    unaffected,
    restarted,       ///< It would have failed, or been fatal, and is issued again with its whole timeout.
    repeated,        ///< It was cut short, and is issued again whole.
    interrupted,     ///< It has failed with EINTR.
    cut_short,       ///< It has done only a part.
    lost_privilege,  ///< It has started a setuid program without its privilege.
  };

  Kind kind = Kind::no_call;
  Syscall call;
  ShortCount count;  ///< Of one that was repeated or cut short.
};

/// For a thread that pmp has interrupted, and that has stopped with `stop`. For one that was in its own code, this
/// makes no system call and allocates nothing.
CallOutcome repair_call(RegisterBlock& registers, const WaitStatus& stop, const RepairOptions& options = {});

/// may_forbid_restart() for a local thread.
bool may_forbid_restart(int tid);

}  // namespace pmp
