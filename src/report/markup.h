#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace pmp {

/// A name as text of HTML or XML, also within an attribute.
inline std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char byte : printable(text)) {
    contains("<>&\"'", {&byte, 1}) ? escaped += "&#" + std::to_string(byte) + ';' : escaped += byte;
  }
  return escaped;
}

/// The files of src/report/page, which cmake/page.cmake puts into the program.
namespace embedded {
extern const std::string_view kPageBody;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;
extern const std::string_view kSvgStyle;
extern const std::string_view kSvgScript;
}  // namespace embedded

}  // namespace pmp
