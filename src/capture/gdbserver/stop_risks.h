#pragma once

#include <map>
#include <set>
#include <string>

#include "capture/capture_queue.h"
#include "capture/gdbserver/remote_thread.h"
#include "rsp/client/description.h"

namespace pmp {

/// Learns which threads, and which places in a remote program, a stop would disturb, and counts what stops have done.
class StopRisks {
 public:
  StopRisks(HostFiles& files, const Description& description, CaptureQueue& queue)
      : files_(files), description_(description), queue_(queue) {}

  /// Judges the sleep that the thread's state has just shown. It may queue a request, to know better the next time.
  void judge_sleep(RemoteThread& thread);
  /// Counts what a stop has done to a system call, and remembers the place. `block` is the reply to `g`.
  void count_harm(RemoteThread& thread, Bytes& block);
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
  const Arch& arch() const { return description_.layout.arch(); }
  Address pc_in(const Bytes& block) const { return description_.layout.read(block, RegisterLayout::kPc).value_or(0); }

  HostFiles& files_;
  const Description& description_;
  CaptureQueue& queue_;
  /// What the descriptors that threads read from link to; empty while that is being asked.
  std::map<uint64_t, std::string> descriptors_;
  std::set<Address> unsafe_sites_;
  /// By page of code: stops outside system calls, or a negative number once there was one inside.
  std::map<Address, int64_t> plain_stops_;
};

}  // namespace pmp
