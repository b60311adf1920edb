#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/globals.h"
#include "image/module.h"

namespace pmp {

/// Names the places in one module's global variables.
class Variables {
 public:
  explicit Variables(Module& module);

  /// "registry.mutex" or "slots[3].lock", down to the first type that is a library's. Without debug information
  /// "registry+0x28". Empty if no symbol covers the address.
  std::string name_at(FileAddress address);

 private:
  Module& module_;
  std::vector<ElfSymbol> symbols_;
  std::optional<Globals> described_;
};

}  // namespace pmp
