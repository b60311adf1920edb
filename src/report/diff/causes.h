#pragma once

#include "report/diff/run_comparison.h"

namespace pmp {

/// A change shows in the totals of all callers, and of the functions that do the work. This leaves `explained_by` empty
/// only for the deepest own function that explains it, and sorts the lines: causes, other changes, and then the rest.
void find_causes(RunComparison& comparison);

/// The size by which changes are ranked. When one share grows and another shrinks by as much, growth comes first.
double rank_of(const Difference& difference);

}  // namespace pmp
