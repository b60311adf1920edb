#pragma once

#include <vector>

#include "report/model/summary.h"

namespace pmp {

/// The threads that slept in one place for nearly all of a run in wall mode, and not for a lock, in rising order. None
/// if that is true of all threads, since that is then the answer.
std::vector<Id> idle_threads(const Summary& summary);

}  // namespace pmp
