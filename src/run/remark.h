#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmp {

/// Something that a run has to tell the user, as a code and its details. Reports put it into words.
struct Remark {
  enum Code : uint8_t {
#define REMARK(code) code,
#include "run/remarks.def"
#undef REMARK
  };

  Remark(Code what, std::vector<std::string> with = {}) : code(what), details(std::move(with)) {}

  /// One line: the code, and a '|' before each detail.
  std::string encode() const;
  /// Nothing for a code that this version lacks, and for the sentences that older recordings have in place of codes.
  static std::optional<Remark> decode(std::string_view line);

  bool operator==(const Remark&) const = default;

  Code code;
  std::vector<std::string> details;
};

}  // namespace pmp
