#pragma once

#include <functional>

#include "base/bytes.h"
#include "profile/view.h"

namespace pmp {

/// Gives a sink for a recording that is being written, which passes each sample on to `out` as a line of JSON.
std::function<void(ByteView)> stream_json_lines(const ViewOptions& options, std::function<void(ByteView)> out);

}  // namespace pmp
