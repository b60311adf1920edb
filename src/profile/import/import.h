#pragma once

#include <string>

#include "base/bytes.h"
#include "profile/profile.h"

namespace pmp {

/// What the numbers of an imported file are.
enum class Counts : uint8_t { guess, samples, weights };

constexpr size_t kLargestImport = size_t{256} << 20;

/// Reads folded stacks, pprof, or backtraces of gdb or eu-stack, gzipped or not, and tells them by their content.
/// Throws an Error that names `source`, and in a text file the line.
Profile import_profile(ByteView bytes, const std::string& source, Counts counts = Counts::guess);

/// The power of ten that turns numbers with this sum into weights, as finely as a recording can keep them.
int weight_exponent_for(double total);

}  // namespace pmp
