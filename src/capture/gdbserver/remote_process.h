#pragma once

#include <map>
#include <memory>
#include <set>

#include "capture/gdbserver/remote_memory.h"
#include "capture/gdbserver/stack_cache.h"
#include "capture/target.h"
#include "capture/thread_watch.h"
#include "run/limits.h"

namespace pmp {

struct RemoteThread {
  RemoteThread(int pid, int tid, bool there_before) : watch(pid, tid, there_before) {}

  ThreadWatch watch;
  int stat_fd = HostFiles::kNone;
  int schedstat_fd = HostFiles::kNone;
  int syscall_fd = HostFiles::kNone;
  bool opened = false;
  bool gone = false;

  /// At the last look.
  std::optional<Sleep> sleep;
  Address last_sleep_sp = 0;
  Bytes stat_text;
  Nanos stat_read_at = 0;
  uint64_t running_looks = 0;  ///< In a row.
  /// That sleep is not known to survive a stop.
  bool at_risk = false;
  /// It has been seen in a sleep that a stop would break.
  bool fragile = false;
  bool blocks_in_writes = false;
  /// Looks since anything spoke against stopping it blindly.
  uint64_t safe_looks = 0;
  /// The lowest stack pointer that a stop has found, for each stack by the end of its mapping.
  std::map<Address, Address> lowest_sp;
  Address last_stack = 0;
  std::shared_ptr<StackCache> stack_cache = std::make_shared<StackCache>();
};

/// The threads of the process behind a session, watched through its /proc. It stops nothing.
class RemoteProcess {
 public:
  using Thread = std::shared_ptr<RemoteThread>;

  /// Waits until the CPU, the threads and the map are known.
  RemoteProcess(Session& session, const CaptureOptions& options, CaptureQueue& queue);

  Session& session() const { return session_; }
  CaptureQueue& queue() const { return queue_; }
  const CaptureOptions& options() const { return options_; }
  RemoteMemory& memory() { return memory_; }
  const std::shared_ptr<const CodeFile>& executable() const { return memory_.executable(); }
  const Description& description() const { return description_; }
  const Arch& arch() const { return description_.layout.arch(); }
  const std::map<int, Thread>& threads() const { return threads_; }
  /// Every thread of the process is being watched.
  bool is_known() const { return !listing_ && reported_threads_ <= threads_.size() + (leader_gone_ ? 1 : 0); }

  /// Follows execs, new threads and changes to the map. It waits only after an exec.
  void keep_up();
  /// The threads that are to be looked at in this tick.
  std::vector<Thread> due(const Tick& tick, bool all);
  /// Queues the reads for one look. The thread is up to date when any later reply arrives.
  void look(const Tick& tick, const Thread& thread);
  /// Waits. Gives how many threads are in a sleep that a stop would break.
  int count_threads_at_risk();

  bool wants(const RemoteThread& thread) const;
  StackPlan plan_for(const RemoteThread& thread);
  std::vector<Range> stack_ranges(const RemoteThread& thread, Address sp);
  /// On a line where bytes are time: whether what the last look saw of this thread can be taken to hold on.
  bool is_predictable(const RemoteThread& thread) const {
    return session_.link().in_lockstep() && thread.running_looks >= 4;
  }
  /// Whether many stops near `pc` have all been outside system calls.
  bool is_plain_code(Address pc) const;
  /// Takes the reply to `g`. Empty if the stub did not have the registers.
  static Bytes register_block(const Reply& reply);
  /// Completes a snapshot that has its registers and memory, and passes it on.
  void submit(RemoteThread& thread, Snapshot snapshot, Nanos span);
  void note_stack_pointer(RemoteThread& thread, Address sp);
  /// Counts what a stop has done to a system call, and remembers the place.
  void count_harm(RemoteThread& thread, Bytes& block);
  bool is_fragile_site(Address pc) const { return fragile_sites_.contains(pc); }
  void restart_clock();

 private:
  struct Look {
    Tick tick;
    std::optional<Bytes> schedstat;  ///< Nothing if it was left out.
    Bytes syscall;
  };

  void list_threads(bool there_before);
  void add_thread(int tid, bool there_before);
  void drop_gone_threads();
  void read_stat(const Thread& thread, const std::shared_ptr<Look>& look);
  void observe(RemoteThread& thread, const Look& look);
  void judge_sleep(RemoteThread& thread);
  void start_program();
  int live_thread() const;

  Session& session_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  Description description_;
  RemoteMemory memory_;
  std::map<int, Thread> threads_;
  /// What the descriptors that threads read from link to; empty while that is being asked.
  std::map<uint64_t, std::string> descriptors_;
  std::set<Address> fragile_sites_;
  /// By page of code: stops outside system calls, or a negative number once there was one inside.
  std::map<Address, int64_t> plain_stops_;
  size_t reported_threads_ = 1;
  bool leader_gone_ = false;
  bool listing_ = false;
  Nanos listed_at_ = 0;
  Nanos checked_at_ = 0;
  Address start_stack_ = 0;
  bool from_afar_ = true;
  int execs_ = 0;
};

}  // namespace pmp
