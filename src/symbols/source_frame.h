#pragma once

#include <cstdint>
#include <string>

namespace pmp {

/// One function at an address. Inlining puts several there.
struct SourceFrame {
  std::string name;
  std::string symbol;  ///< The linker's name, where it is known.
  std::string declared_file;
  uint32_t declared_line = 0;
  std::string file;  ///< Of the instruction, or of the inlined call.
  uint32_t line = 0;
  bool named = true;  ///< Otherwise `name` is a module and an offset.
  uint32_t column = 0;
  uint32_t discriminator = 0;  ///< Tells apart the blocks on one line, in the compiler's own encoding.
};

}  // namespace pmp
