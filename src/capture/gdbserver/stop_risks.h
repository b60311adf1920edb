#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "capture/capture_queue.h"
#include "capture/gdbserver/call_check.h"

namespace pmp {

/// Learns which threads, and which places in a remote program, a stop would disturb, and reports what stops have done.
class StopRisks {
 public:
  StopRisks(Session& session, const Description& description, CaptureQueue& queue)
      : files_(session.files()), description_(description), queue_(queue), check_(session, description) {}

  /// Judges the sleep that the thread's state has just shown. It may queue a request, to know better the next time.
  void judge_sleep(RemoteThread& thread);
  /// For the sleep that a thread was in just before its stop.
  void note_sleep_before_stop(const Sleep& sleep);
  /// Reports what a stop has done to a system call, and remembers the place. Some cases wait for check_calls().
  void count_harm(StoppedThread stop);
  /// Settles those cases. It waits if it has to ask the target.
  void check_calls();
  /// Reports that a stop which read no registers has broken the thread's present sleep.
  void count_broken_sleep(const RemoteThread& thread);
  /// Counts the thread's `unjudged_stops`, once its state shows what they have done.
  void count_harm_at_ends(RemoteThread& thread);
  /// Remembers whether a stop was in a system call, for is_plain_code().
  void note_place(Bytes& block);

  /// Whether a stop has been seen to break a sleep at this pc, or would have.
  bool is_unsafe_site(Address pc) const { return unsafe_sites_.contains(pc); }
  /// Whether many stops near `pc` have all been outside system calls.
  bool is_plain_code(Address pc) const;

  /// Forgets all but pipes. To be called now and then, as a descriptor's number may come to stand for another file.
  void forget_descriptors();
  /// To be called after an exec.
  void forget_program();

 private:
  /// The pc, the stack pointer and the first two arguments.
  using SleepSite = std::tuple<Address, Address, uint64_t, uint64_t>;

  static SleepSite site_of(const Sleep& sleep) { return {sleep.pc, sleep.sp, sleep.arguments[0], sleep.arguments[1]}; }
  const Arch& arch() const { return description_.layout.arch(); }
  Address pc_in(const Bytes& block) const { return description_.layout.read(block, RegisterLayout::kPc).value_or(0); }
  /// These give nothing while the answer is being asked for.
  std::optional<std::string> file_being_read(const RemoteThread& thread);
  std::optional<std::string> wait_channel(const RemoteThread& thread);
  void report(StoppedThread& stop, Harm::Effect effect);

  HostFiles& files_;
  const Description& description_;
  CaptureQueue& queue_;
  CallCheck check_;
  std::vector<StoppedThread> unchecked_;
  /// What the descriptors that threads read from link to; empty while that is being asked.
  std::map<uint64_t, std::string> descriptors_;
  /// For kernels that don't show which call a thread sleeps in.
  std::map<SleepSite, std::string> wait_channels_;
  std::set<Address> unsafe_sites_;
  /// By page of code: stops outside system calls, or a negative number once there was one inside.
  std::map<Address, int64_t> plain_stops_;
};

}  // namespace pmp
