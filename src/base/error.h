#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace pmp {

/// Ends the command with status 1. The message is one line that names the cause and the cure.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Ends the command with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Untrusted bytes did not have the promised shape.
class FormatError : public Error {
 public:
  using Error::Error;
};

template <typename Kind = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

inline std::string errno_text(int code) { return std::generic_category().message(code); }

}  // namespace pmp
