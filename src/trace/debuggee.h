#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/arch.h"
#include "memory/memory_map.h"
#include "profile/profile.h"
#include "rsp/client/remote_options.h"
#include "rsp/client/stop_reply.h"

namespace pmp {

class LaunchedProgram;

/// Something that holds a thread until the tracer has dealt with it.
struct TraceEvent {
  enum class Kind : uint8_t {
    breakpoint,  ///< Ours or the program's own. The pc is at the breakpoint instruction.
    illegal,     ///< SIGILL, which ARM makes of a breakpoint that is removed just as it is hit.
    fault,       ///< SIGSEGV, SIGBUS or SIGFPE.
    child,       ///< The thread has made a process, which is held too.
    exec,        ///< The process is at the first instruction of a program.
  };

  Kind kind = Kind::breakpoint;
  ThreadId thread;
  Nanos at = 0;
  Registers registers;
  uint64_t top_of_stack = 0;  ///< At a breakpoint, on a CPU that has the return address there.
  int child = 0;
  std::string refusal;  ///< After an exec: why the new program can't be traced, if it can't.
};

/// A process whose every thread is traced all the time, unlike a Target. It handles signals, new threads and job
/// control itself, and passes on to the program whatever it does not report as an event.
class Debuggee {
 public:
  virtual ~Debuggee() = default;

  virtual int pid() const = 0;
  virtual const Arch& arch() const = 0;
  /// Nothing at the deadline, and perhaps earlier. resume() must follow each event before the next.
  virtual std::optional<TraceEvent> next(Nanos deadline) = 0;
  /// Lets the last event's thread go on, with other registers if they are given. With `deliver`, it gets the signal
  /// that stopped it.
  virtual void resume(const Registers* registers, bool deliver) = 0;
  /// For the child of the last event. One that is followed is traced until it execs.
  virtual void resume_child(int child, bool follow) = 0;
  virtual bool follows(int child) const = 0;

  /// Memory that can't be read comes back short.
  virtual std::vector<Bytes> read(int process, const std::vector<Range>& ranges) = 0;
  /// Works on code too. False if any write has failed.
  virtual bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) = 0;
  /// A file in the /proc directory of a thread, or with 0 of any that lives. Empty on failure.
  virtual Bytes proc_file(int tid, std::string_view name) = 0;
  virtual std::string program_path() = 0;
  virtual Fd fetch(const CodeFile& file, const std::string& build_id) = 0;

  /// False while events must be served before the first breakpoint is set, and again after begin_detach().
  virtual bool settled() = 0;
  /// To be called once the breakpoints are gone. A thread may have hit one just before, and would die of it.
  virtual void begin_detach() = 0;
  virtual void detach() = 0;
  /// If pmp has started the program, ends it before it has done anything.
  virtual void cancel_launch() {}
  /// After a LinkError: whether the process can be reached again. Any event under way is then reported anew.
  virtual bool reconnect() { return false; }

  /// Set when the process has ended.
  std::optional<int> wait_status;
  /// Stops that were no events, for the tally to take. `thread` is a thread's id, and `time` is on the clock.
  std::vector<Stop> other_stops;
  /// Threads that have been seen to end, for the tracer to take. A later thread with the same id is another.
  std::vector<int> ended_threads;

 protected:
  void note_stop(StopCause cause, Id thread, Nanos since) {
    other_stops.push_back({since, now() - since, thread, cause});
  }
};

/// Puts into `block` the registers that differ from those in it. False if none does.
bool change_registers(const RegisterLayout& layout, const Registers& registers, Bytes& block);

// A local debuggee belongs to the thread that opened it, and lets its sleeping threads go only when that thread ends.
// SIGCHLD must be blocked in all threads.

/// `program` waits to be traced, and must outlive the result.
std::unique_ptr<Debuggee> launch_debuggee(LaunchedProgram& program);
std::unique_ptr<Debuggee> attach_debuggee(int pid);
std::unique_ptr<Debuggee> connect_debuggee(const RemoteOptions& remote);

}  // namespace pmp
