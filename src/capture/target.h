#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "capture/capture_queue.h"
#include "capture/thread_watch.h"
#include "memory/side_file.h"

namespace pmp {

struct CaptureOptions {
  bool wall = false;
  /// Names or ids of the threads to sample; empty for all.
  std::vector<std::string> threads;
  /// For a single sample of each thread: a stop is preferred to a stack that may turn out short.
  bool once = false;
  /// Stop threads even where that may cut a system call short, or get a sandboxed process killed.
  bool accept_risk = false;
  /// Read the locks that threads wait for even where that costs a stop. Elsewhere wall mode reads them anyway.
  bool locks = false;
};

struct Transfer {
  std::string name;
  uint64_t done = 0;
  uint64_t size = 0;
};

/// The file in which Linux shows a CPU's frequency, where it scales it.
std::string frequency_file(int cpu);
void note_frequency(CaptureQueue& queue, std::string_view content);
/// Compares two polls of a thread.
void note_real_time(CaptureQueue& queue, const TaskStat& before, const TaskStat& after);
/// The one way to report harm. The user is told at once, and again in the report.
void note_harm(CaptureQueue& queue, const Harm& harm);
/// For the sample of a thread that is left alone. It is charged to `call`, or to the thread's own code if that is
/// empty.
void mark_as_inferred(Snapshot& snapshot, std::string_view call, CaptureQueue& queue);
/// After each poll, which has shown `used` of CPU time. Only the threads that are `chosen` count for the run.
void note_poll(CaptureQueue& queue, ThreadWatch& watch, Nanos used, bool chosen);
/// Passes on the thread's CPU time since the last call.
void note_usage(CaptureQueue& queue, ThreadWatch& watch);
/// For a sample of this `weight`, whose stop may have come so much later in the thread's burst of work than it should.
void note_lateness(CaptureQueue& queue, const ThreadWatch& watch, Nanos lateness, const Tick& tick, Nanos weight);
void note_thread_end(CaptureQueue& queue, ThreadWatch& watch);

/// How often a target calls note_usage() and ProcessUsage::update(), besides when it settles.
constexpr Nanos kUsageEvery = kSecond;

/// The CPU time of whole processes, which includes that of threads which ended before a poll saw them.
class ProcessUsage {
 public:
  /// Passes on the CPU time since the last call. The first totals, and the first after restart(), are only the
  /// baseline.
  void update(CaptureQueue& queue, Nanos user, Nanos system, Nanos read_at);
  void restart() { last_.reset(); }
  /// The process has used so much CPU time outside the kernel in its life before the run.
  void note_past(Nanos user, Nanos age);

 private:
  std::optional<Usage> last_;
  Nanos read_at_ = 0;
  double usual_user_share_ = 0;
};

/// A running program. It is the only code that touches the process; what it captures goes to a CaptureQueue, not
/// necessarily before the call that asked for it returns. Destroying it lets the program go.
class Target {
 public:
  virtual ~Target() = default;

  /// Both null if the program ended before pmp could read it.
  virtual const Arch* arch() const = 0;
  virtual std::shared_ptr<const CodeFile> executable() const = 0;

  virtual void sample(const Tick& tick) = 0;
  /// Whether it has been sampling since it was opened, at times that it picks itself, as the agent does. Then sample()
  /// and restart_clock() are not called, settle() ends the sampling, and the facts of the run's length come from it.
  virtual bool picks_own_ticks() const { return false; }
  virtual void pause_own_ticks(bool /*paused*/) {}
  /// Serves the target until `time` on the monotonic clock. It may return early, and does within 50 ms.
  virtual void wait_until(Nanos time) = 0;
  /// Finishes the samples that are under way. Afterwards no thread is held.
  virtual void settle() = 0;
  /// Forgets the time since the last tick, after a pause.
  virtual void restart_clock() = 0;
  /// The program has ended, or can't be reached any more. The facts say how.
  virtual bool ended() const = 0;
  /// The time since the last call in which the target could not be reached.
  virtual Nanos take_gap() { return 0; }
  virtual void release() = 0;
  /// Keeps one of pmp's threads off the CPUs that the program uses, until release().
  virtual void keep_out_of_the_way(std::thread& /*thread*/) {}

  /// Brings one of the target's files to this machine. Called from the analysing thread, and served by
  /// wait_until().
  virtual Fd fetch(const CodeFile& /*file*/, const std::string& /*build_id*/) { return {}; }
  virtual Fd fetch_side_file(const SideFile& /*file*/) { return {}; }
  virtual bool fetches() const { return false; }
  /// The fetch that is under way. Any thread may ask.
  virtual std::optional<Transfer> transfer() const { return std::nullopt; }
};

}  // namespace pmp
