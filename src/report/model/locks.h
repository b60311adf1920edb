#pragma once

#include <string>
#include <vector>

#include "report/model/doing.h"
#include "report/model/summary.h"

namespace pmp {

/// A lock that threads have waited for.
struct LockReport {
  /// A thread, or a pool, in one function.
  struct Party {
    std::string thread;  ///< Empty for a holder that is not known.
    int tid = 0;         ///< 0 for a pool.
    /// What most of its samples show. Nothing if the holder has no sample of that moment.
    std::optional<Doing> doing;
    Estimate share;  ///< Of the time that was waited for the lock.
    /// Of a waiter: that time as a share of all that its threads were sampled for.
    double share_of_own_time = 0;
  };

  Catalog::Lock lock;
  double waited = 0;  ///< In seconds, by all threads together.
  // Each by falling share.
  std::vector<Party> waiters;
  std::vector<Party> holders;
};

enum class PartyKind : uint8_t { threads, pools };

/// For the waiters that the summary's view admits, by falling time. Queues and the like come after the locks.
std::vector<LockReport> find_locks(const Summary& summary, PartyKind kind);

/// Its name, or else "lock at 0x55d0c8a0".
std::string lock_title(const Catalog::Lock& lock);

}  // namespace pmp
