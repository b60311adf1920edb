#pragma once

#include <string_view>

#include "report/formats/style.h"

namespace pmp {

/// One line on standard error.
void tell(std::string_view message);
/// For one of the standard streams.
Style style_of(int fd);
bool is_in_foreground(int terminal);

}  // namespace pmp
