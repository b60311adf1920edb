#pragma once

#include <string>
#include <vector>

namespace pmp {

/// "did you mean 'attach'? " if one of `known` is near enough to `typed`, and otherwise nothing.
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);

}  // namespace pmp
