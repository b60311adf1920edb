#pragma once

#include <string>
#include <string_view>

namespace pmp {

/// A symbol's name as people write it: demangled, without return type and parameters, and without the suffixes that
/// compilers give to a function's parts and copies (`.cold`, `.isra.0`, `.lto_priv.0`).
std::string readable_name(std::string_view symbol);

/// The symbol without those suffixes.
std::string_view without_clone_suffix(std::string_view symbol);

/// The unlikely paths of a function, which it jumps to.
bool is_cold_part(std::string_view symbol);
/// What GCC splits off a function so as to inline the rest. That rest calls it.
bool is_split_part(std::string_view symbol);
inline bool is_part(std::string_view symbol) { return is_cold_part(symbol) || is_split_part(symbol); }

}  // namespace pmp
