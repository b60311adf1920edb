#pragma once

#include <string>
#include <vector>

#include "profile/view.h"

// Rows that stand for processes or threads, and the CPU time that no row has.

namespace pmp {

/// For each thread of the catalog, the row that its samples count for, in a view by process or by thread.
std::vector<Label> labels_of_threads(const Profile& profile, const ViewOptions& options);

/// Whether the run has followed more than one process.
bool has_several_processes(const Profile& profile);

struct UnsampledProcess {
  std::string name;
  Nanos cpu_time = 0;
};
/// The busiest of the processes that could not be sampled.
std::vector<UnsampledProcess> unsampled_processes(const Facts& facts);

}  // namespace pmp
