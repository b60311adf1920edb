#pragma once

#include "report/model/summary.h"

namespace pmp {

/// Sets a summary's `changes` and `phase_names`. It goes by the totals of the user's own functions, and of the library
/// functions that they call, so the result does not depend on what a row is.
void find_phases(Summary& summary);

}  // namespace pmp
