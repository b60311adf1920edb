#pragma once

#include "linux/short_count.h"

namespace pmp {

/// Looks at a descriptor of a local process, without opening the file.
OpenFile describe_descriptor(int tid, uint64_t descriptor);

}  // namespace pmp
