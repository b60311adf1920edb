#pragma once

#include <span>
#include <vector>

#include "base/bytes.h"

namespace pmp {

/// Something that reads untrusted bytes, and valid inputs to start from.
struct Parser {
  std::string_view name;
  void (*read)(ByteView);
  std::vector<Bytes> (*seeds)();

  /// False if it refuses the input with a message. Any other way of failing is a fault, and is passed on.
  bool accepts(ByteView input) const;
};

std::span<const Parser> all_parsers();
/// Throws if there is none.
const Parser& parser_named(std::string_view name);

}  // namespace pmp
