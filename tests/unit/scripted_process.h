#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace pmp {

/// The x86-64 process behind a ScriptedStub: its threads, their registers, and its files in /proc.
struct ScriptedProcess {
  static constexpr int kPid = 100;
  static constexpr Address kPc = 0x400100;

  enum class Activity : uint8_t {
    computing,
    nanosleep,   ///< Survives a stop.
    epoll_wait,  ///< Fails with EINTR after a stop.
    disk_wait,   ///< Can't be stopped.
  };

  struct Thread {
    Activity activity = Activity::computing;
    bool stopped = false;
    Address sp = 0;
    int64_t rax = 0;
    /// Of the last stop. The signal has GDB's number, and there is no siginfo for a job stop that has taken effect.
    int signal = 0;
    std::string event;
    Bytes siginfo;

    int stops = 0;
    int failed_calls = 0;        ///< Those that it has seen fail with EINTR.
    std::vector<int> delivered;  ///< Signals, by GDB's numbers.
  };

  ScriptedProcess() { add_thread(kPid); }

  Thread& add_thread(int tid, Activity activity = Activity::computing);
  Thread& main() { return threads.at(kPid); }
  bool runs() const;

  static Bytes description();
  /// The reply to `g`.
  Bytes registers(int tid) const;
  /// Each byte of memory is the low byte of its address.
  static Bytes memory(Range range);
  std::optional<Bytes> proc_file(const std::string& path);

  std::map<int, Thread> threads;
  std::string program = "/bin/app";
  int start_time = 5000;
  int group = kPid;
  /// Masks of /proc/PID/status.
  uint64_t pending = 0;
  uint64_t caught = 0;
  uint64_t blocked = 0;

 private:
  Bytes stat(int tid) const;
  Bytes maps() const;
  Bytes syscall(int tid) const;

  int64_t cpu_time_ = 0;
};

/// The start of a siginfo_t, with Linux's numbers.
Bytes scripted_siginfo(int signal, int code, int sender);

}  // namespace pmp
