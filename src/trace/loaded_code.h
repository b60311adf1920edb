#pragma once

#include <deque>
#include <map>

#include "arch/detour.h"
#include "trace/debuggee.h"
#include "unwind/address_space.h"

namespace pmp {

/// One executable mapping of a file.
struct LoadedModule {
  Mapping mapping;
  /// Null until LoadedCode::open(), and after it if the file can't be found.
  ModuleRules* rules = nullptr;
  bool opened = false;
  bool unloaded = false;
  bool searched = false;  ///< For the functions that are to be traced.
  uint64_t bias = 0;
  /// Executable bytes that nothing uses.
  std::vector<Range> room;
  size_t padding_searched = 0;  ///< Behind this many of its symbols.

  std::string_view name() const { return base_name(mapping.path); }
  bool is_program() const { return mapping.file->executable; }
  bool is_loader() const { return name().starts_with("ld-") || name().starts_with("ld.so"); }
};

/// The code of one program's process, and the room in it for copies of instructions.
class LoadedCode {
 public:
  LoadedCode(Debuggee& debuggee, ModuleCache& cache) : debuggee_(debuggee), cache_(cache) {}

  /// Reads the memory map. Modules are only added, or marked as unloaded, so references stay good.
  void refresh();
  std::deque<LoadedModule>& modules() { return modules_; }
  LoadedModule* find(Address address);
  /// Finds the module's file, which may mean a download.
  ModuleRules* open(LoadedModule& module);

  /// Finds a place for a detour's copy, and gives it with the code. Nothing if there is no room within reach.
  std::optional<std::pair<Address, Bytes>> place(LoadedModule& module, const Detour& detour);

 private:
  bool add_padding_room(LoadedModule& module);

  Debuggee& debuggee_;
  ModuleCache& cache_;
  std::deque<LoadedModule> modules_;
};

}  // namespace pmp
