#pragma once

#include <map>

#include "linux/futex.h"
#include "rsp/client/session.h"

namespace pmp {

/// Reads the locks that threads have lately waited for, outside of any stop.
///
/// A thread's state says which lock it waits for, and by the time that the reply is here the holder may be another. So
/// the locks are read in the same write as the states, before it is known which are needed.
class LockReader {
 public:
  explicit LockReader(Session& session) : session_(session) {}

  void note(const LockWait& wait);
  /// Queues the reads, through the thread `tid`.
  void read_all(int tid);
  /// Only of those that have never been read. False if there are none.
  bool read_new(int tid);
  /// From the last read.
  void fill(LockWait& wait) const;

 private:
  struct Known {
    Nanos needed_at = 0;
    bool requested = false;
    Bytes words;
  };

  bool read(int tid, bool only_new);

  Session& session_;
  std::map<Address, Known> locks_;
};

}  // namespace pmp
