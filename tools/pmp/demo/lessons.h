#pragma once

#include <span>

#include "pmp/demo/classroom.h"

namespace pmp {

struct Lesson {
  std::string_view name;
  std::string_view title;
  void (*teach)(Classroom&);
};

/// The first is the one that a bare `pmp demo` gives.
std::span<const Lesson> all_lessons();

/// Shows a real conversation with gdbserver, and what each packet is for.
void explain_packets(Classroom& room);

}  // namespace pmp
