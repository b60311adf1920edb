#pragma once

#include <optional>

#include "capture/gdbserver/remote_process.h"

namespace pmp {

/// Stops every thread, reads them and resumes them in one write, so that the hold does not depend on the round trip.
///
/// Which memory to read has to be guessed before the stack pointer is known. The guess is the deepest that the stack
/// has been, and some more. A sample that is deeper still is kept, as truncated, and deepens the guess.
class BatchSampler {
 public:
  explicit BatchSampler(RemoteProcess& process) : process_(process) {}

  /// Watches the threads for a moment, with no stop, so that objection() has something to go by.
  void watch_first();
  /// Why the batch might harm the program or do worse than stopping one thread at a time, if it might.
  std::optional<Remark> objection() const;
  /// Returns when the batch is on its way. It waits only while too many are.
  void sample(const Tick& tick);

 private:
  struct Batch;

  std::vector<Range> guess(RemoteThread& thread);
  void request_thread(const std::shared_ptr<Batch>& batch, size_t index);
  bool was_running(const RemoteThread& thread, const Registers& registers, Bytes& block) const;
  void finish(Batch& batch, Nanos resumed_at);

  RemoteProcess& process_;
  size_t in_flight_ = 0;
  Nanos last_replies_ = kNever;  ///< From the first reply of the last batch's stop to that of its resume.
  int reported_ = 0;             ///< The thread that the last batch's `?` named.
  uint64_t samples_ = 0;
  uint64_t misses_ = 0;
  uint64_t largest_guess_ = 0;
};

}  // namespace pmp
