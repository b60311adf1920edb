#pragma once

#include "pmp/demo/classroom.h"

namespace pmp {

/// Self, total, and how to read a flame graph.
void teach_flame_graph(Classroom& room);

}  // namespace pmp
