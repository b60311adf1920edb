#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace pmp {

/// A name as text of HTML or XML, also within an attribute.
inline std::string markup_text(std::string_view text) {
  return escape_each(printable(text), "<>&\"'", [](char byte) { return "&#" + std::to_string(byte) + ';'; });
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
