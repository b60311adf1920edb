#include "symbols/variables.h"

#include <fmt/format.h>

#include <algorithm>

#include "symbols/demangle.h"

namespace pmp {

Variables::Variables(Module& module) : module_(module) {
  for (const ElfFile* file : {module.debug(), module.binary()}) {
    if (file != nullptr && symbols_.empty()) symbols_ = file->data_symbols();
  }
}

std::string Variables::name_at(FileAddress address) {
  const auto symbol =
      std::ranges::find_if(symbols_, [&](const ElfSymbol& each) { return address.value - each.address < each.size; });
  if (symbol == symbols_.end()) return {};
  const uint64_t offset = address.value - symbol->address;
  // GCC numbers the static variables of C functions: lock.0.
  const std::string name = readable_name(symbol->name.substr(0, symbol->name.find('.')));
  if (!described_) described_.emplace(module_.dwarf());
  // The C libraries' locks are unions, so the path ends there.
  if (const Global* variable = described_->covering(address.value))
    return Global{name, variable->address, variable->type}.parts_at(address.value).back().name;
  return offset == 0 ? name : fmt::format("{}+{:#x}", name, offset);
}

}  // namespace pmp
