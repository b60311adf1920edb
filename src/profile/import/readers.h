#pragma once

#include <string_view>
#include "profile/import/collect.h"

// The readers of other tools' formats. All of them throw FormatError.

namespace pmp {

[[noreturn]] void refuse_unknown_format();

bool is_pprof(ByteView bytes);
void read_pprof(ByteView bytes, Import& import);
bool has_backtraces(std::string_view text);
void read_backtraces(std::string_view text, Import& import);
void read_folded(std::string_view text, Import& import);

}  // namespace pmp
