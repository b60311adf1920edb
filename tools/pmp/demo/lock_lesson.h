#pragma once

#include "pmp/demo/classroom.h"

namespace pmp {

/// Who holds the lock that a thread waits for.
void teach_locks(Classroom& room);

}  // namespace pmp
