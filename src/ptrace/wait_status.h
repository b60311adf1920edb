#pragma once

#include <cstdint>

namespace pmp {

/// What a wait says has happened to a thread that was seized. See "Stopped states" in ptrace(2).
class WaitStatus {
 public:
  enum class Kind : uint8_t {
    exited,
    killed,
    signal,     ///< It is about to get signal(), and does only if its tracer passes that on.
    interrupt,  ///< Tracee::interrupt() has stopped it. So does its own birth, and the SIGCONT that ends a job stop.
    job_stop,   ///< signal() has stopped its whole process.
    new_task,   ///< It has made a thread or a process, which is traced too.
    exec,       ///< It is before the first instruction of a new program, and has taken the id of its process.
  };

  /// `raw` is as waitpid gives it.
  explicit WaitStatus(int raw);
  WaitStatus() = default;
  /// From the `si_code` and `si_status` that waitid gives.
  static WaitStatus from_child_info(int code, int status);

  Kind kind() const { return kind_; }
  bool ended() const { return kind_ == Kind::exited || kind_ == Kind::killed; }
  /// The signal that has killed or stopped the thread, or that it is about to get. Otherwise 0.
  int signal() const { return signal_; }
  /// What to resume or detach the thread with, so that it gets the same signals as without a tracer.
  int signal_to_deliver() const { return kind_ == Kind::signal ? signal_ : 0; }
  int raw() const { return raw_; }

 private:
  int raw_ = 0;
  int signal_ = 0;
  Kind kind_ = Kind::exited;
};

}  // namespace pmp
