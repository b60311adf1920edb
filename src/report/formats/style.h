#pragma once

#include <string>
#include <string_view>

namespace pmp {

/// How text is to look where it is going.
struct Style {
  bool colour = false;
  size_t width = 0;  ///< 0 for a file.

  std::string bold(std::string_view text) const { return paint("1", text); }
  std::string dim(std::string_view text) const { return paint("2", text); }
  std::string paint(std::string_view code, std::string_view text) const {
    return colour ? "\x1b[" + std::string(code) + "m" + std::string(text) + "\x1b[0m" : std::string(text);
  }
};

}  // namespace pmp
