#pragma once

#include "base/bytes.h"

namespace pmp {

inline bool is_gzip(ByteView bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gzip(ByteView content);
/// Throws FormatError if it is damaged or holds more than `limit` bytes. It takes no memory before that is known.
Bytes gunzip(ByteView packed, size_t limit);

}  // namespace pmp
