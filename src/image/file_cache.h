#pragma once

#include <optional>
#include <string>

#include "base/file.h"

// The files that were brought from targets, in the user's cache: by build ID, or by content where there is none.
// Nothing that a target says goes into a name but hex digits.

namespace pmp {

/// A binary and its debug file have the same build ID.
enum class CachedAs : uint8_t { binary, debug_file };

/// A stripped file and its original have the same build ID, so the size is part of the key. Without one, the
/// largest is taken.
Fd find_cached_file(const std::string& build_id, std::optional<uint64_t> size, CachedAs kind = CachedAs::binary);

/// Gives the file, also if the cache can't take it.
Fd add_cached_file(const Bytes& content, CachedAs kind = CachedAs::binary);

}  // namespace pmp
