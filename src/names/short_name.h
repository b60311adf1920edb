#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names for people. Any text may be given: what is not the name of a C++, Rust or Go function stays as it is.

namespace pmp {

/// The name as a programmer would say it, without template arguments or parameters: `std::string::append`,
/// `std::map::operator[]`, `main::{lambda#1}::operator()`.
std::string short_name(std::string_view name);

/// For different functions with the same short name: each with just the template arguments that tell them apart.
std::vector<std::string> tell_apart(const std::vector<std::string_view>& names);

/// Cuts a name to `width` letters. Its outer scopes go first, and the function's own name last.
std::string fit_name(std::string_view name, size_t width);

/// What programs call a function of the C library: `memcmp` for `__memcmp_avx2_movbe`.
std::string public_c_name(std::string_view name);

/// For the function by which `std::thread` or `std::function` calls a lambda, the short name of that lambda. Without
/// debug information, the lambda's code is as a rule inlined there and has no other name.
std::optional<std::string> wrapped_lambda(std::string_view name);

}  // namespace pmp
