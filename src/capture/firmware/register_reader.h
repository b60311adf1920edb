#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "capture/capture_queue.h"
#include "image/firmware.h"
#include "rsp/client/all_stop_session.h"

namespace pmp {

/// The stub's replies about one thread's registers.
struct RegisterReplies {
  Bytes block;                                   ///< To `g`.
  std::vector<std::pair<Reg, uint64_t>> extras;  ///< Those that the block is too short for.
};

/// Reads all the registers that unwinding needs from a halted core, whatever its stub leaves out of `g`.
class RegisterReader {
 public:
  /// Waits. Throws if the stub gives no registers.
  RegisterReader(AllStopSession& session, const Description& description, Firmware& firmware, size_t cores,
                 CaptureQueue& queue);

  /// Whether there is any way to get the process stack pointer.
  bool has_process_sp() const { return has_process_sp_; }
  /// Whether that way is step_for_process_sp().
  bool steps_for_process_sp() const { return instruction_.has_value(); }

  /// Queues the requests for the selected thread. System registers mean something only for one that is `running`.
  void request(RegisterReplies& replies, bool running);
  std::optional<Registers> decode(const RegisterReplies& replies) const;
  /// Waits. QEMU before version 8 does not show the process stack pointer. So its core is made to run one instruction
  /// of the firmware's own that reads it, with interrupts held off, and all registers are put back.
  void step_for_process_sp(RegisterReplies& replies);

 private:
  AllStopSession& session_;
  Link& link_;
  const RegisterLayout& layout_;
  CaptureQueue& queue_;
  std::vector<std::pair<Reg, uint32_t>> extras_;  ///< With the stub's numbers.
  std::optional<ProcessSpReader> instruction_;
  bool has_process_sp_ = false;
};

}  // namespace pmp
