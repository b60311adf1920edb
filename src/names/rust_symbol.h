#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pmp {

/// Whether rustc made this symbol, in its legacy scheme (`_ZN...17h<hash>E`) or in v0 (`_R...`).
bool is_rust_symbol(std::string_view symbol);

/// The function's path, without a hash. Nothing for any other symbol, or for one that expands beyond all real ones.
std::optional<std::string> demangle_rust(std::string_view symbol);

}  // namespace pmp
