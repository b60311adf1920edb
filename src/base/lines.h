#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"

// Text files as people and their editors leave them.

namespace pmp {

/// The lines of a text, whichever of LF, CRLF and CR ends them, without byte-order marks and outer white space.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  /// Goes to the next that is not blank.
  bool next();
  std::string_view text() const { return line_; }
  bool is_indented() const { return indented_; }
  size_t number() const { return number_; }
  /// "line 3 ('main;work 1,5')".
  std::string describe() const;

 private:
  std::string_view rest_;
  std::string_view line_;
  bool indented_ = false;
  size_t number_ = 0;
};

/// The text in UTF-8, if it is in UTF-16 or UTF-32. Throws FormatError if it is not valid.
std::optional<std::string> from_utf16(ByteView bytes);

}  // namespace pmp
