#pragma once

#include "capture/target.h"

namespace pmp {

/// One way to take samples through a session. Any of its calls may throw LinkError.
class RemoteSampler {
 public:
  virtual ~RemoteSampler() = default;

  virtual const Arch& arch() const = 0;
  virtual std::shared_ptr<const CodeFile> executable() const = 0;
  virtual void sample(const Tick& tick) = 0;
  /// Serves the stub between samples. It may return before the deadline.
  virtual void serve(Nanos deadline) = 0;
  /// Finishes the samples that are under way.
  virtual void settle() {}
  virtual void restart_clock() {}
  /// Counts the harm that an attach has done, or that a detach is about to do.
  virtual void count_harm_at_end() {}
  /// Undoes what it has set up on the target, before the session detaches.
  virtual void release() {}

  // See Target::picks_own_ticks().
  virtual bool picks_own_ticks() const { return false; }
  virtual void pause_own_ticks(bool /*paused*/) {}
  /// Its own ticks are over.
  virtual bool has_finished() const { return false; }
};

}  // namespace pmp
