#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/local/local_process.h"
#include "run/target_choice.h"

namespace pmp {

/// The processes of a local run: the chosen one, perhaps with its descendants, or all of the machine's. Of an idle
/// process it reads only the CPU clock, which takes one system call and no file descriptor.
class ProcessSet {
 public:
  /// `chosen` is null with --all. `stub` is the process that has started the agent, or 0.
  ProcessSet(const TargetChoice& choice, int stub, std::unique_ptr<LocalProcess> chosen, const CaptureOptions& options,
             CaptureQueue& queue);

  /// Null with --all.
  LocalProcess* chosen() const { return chosen_; }
  /// Finds new processes, and calls LocalProcess::poll() for those that may be running. Gives those.
  std::vector<const LocalProcess*> poll(const Tick& tick, const CpuDraw& draw, std::vector<StopRequest>& requests);
  /// Takes the result of a request. Throws if the chosen process can't be traced any more.
  void finish(const StopRequest& request, StopResult result);
  void restart_clock();
  /// Brings the CPU times up to date.
  void publish();
  /// Brings the samples up to date, before a pause or the end.
  void flush(const Tick& tick);

 private:
  struct Member {
    clockid_t clock = 0;
    Nanos cpu_time = 0;
    Nanos active_at = 0;
    /// Null while it is idle, or can't be sampled.
    std::unique_ptr<LocalProcess> process;
    /// If it can't be sampled: the fact that counts its CPU time, and when to try again.
    const NumberFact* unsampled_as = nullptr;
    Nanos next_try = 0;
    std::string name;
    /// With that of the children it has waited for, and as it was when `cpu_time` was `usage_as_of`.
    Usage usage;
    Nanos usage_as_of = -1;
    /// The program whose command line was last put into the queue.
    std::weak_ptr<const CodeFile> described;
  };

  void discover(bool there_before);
  void add(int pid, bool there_before);
  /// Reads its CPU clock, and starts to watch it if that has moved. False if it is gone.
  bool check(int pid, Member& member);
  void watch(int pid, Member& member, bool there_before);
  bool is_profiler(int pid, const std::string& name) const;
  bool make_room();
  void describe(int pid, Member& member);
  void note_usage();
  /// Stops watching its threads.
  static void let_go(Member& member);
  void note_unfollowed_children();

  bool all_;
  bool follows_others_;
  int stub_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  LocalProcess* chosen_;
  uint64_t children_faults_before_ = 0;
  std::map<int, Member> members_;
  size_t resting_ = 0;
  std::string newest_pid_;
  std::vector<int> known_pids_;
  std::map<std::string, Nanos> unsampled_by_name_;
  Nanos machine_cpu_time_ = 0;
  Nanos next_publication_ = 0;
  ProcessUsage usage_;
};

}  // namespace pmp
