#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>

#include "image/module_finder.h"
#include "unwind/module_rules.h"

namespace pmp {

/// All that is known about one address at which frames occur. Finding it out is slow, and is done once.
struct Site {
  ModuleRules* module = nullptr;  ///< Null for generated code.
  CodeSite code;                  ///< In generated code, a run-time address.
  bool executable = false;
  /// As a return address it can be believed: it follows a call, or the kernel put it there.
  bool plausible = false;
  bool starts_function = false;  ///< Known only in firmware.
  std::optional<Rule> table_rule;
  std::optional<std::vector<Rule>> derived_rules;  ///< Filled in when the tables have failed.
  /// For whoever names frames to remember its answer, without and with the mark of a scan.
  std::array<std::optional<uint32_t>, 2> label;
  std::optional<bool> asleep;  ///< Likewise, whether a core that is halted here was idle.

  const std::vector<Rule>& other_rules();
};

/// The modules of a run, each opened once, however many processes and mappings have it.
class ModuleCache {
 public:
  explicit ModuleCache(ModuleFinder finder) : finder_(std::move(finder)) {}

  /// Null if the file is no ELF file, as with the shared memory in which some compilers generate code.
  ModuleRules* get(const std::shared_ptr<const CodeFile>& file, const Arch& arch, uint64_t start_in_archive = 0);

 private:
  struct Entry {
    std::unique_ptr<Module> module;
    std::unique_ptr<ModuleRules> rules;
  };

  ModuleFinder finder_;
  std::map<std::pair<std::string, Bytes>, Entry> by_identity_;
};

/// The cache of sites for one process, for as long as its code stays mapped as it is.
class AddressSpace {
 public:
  AddressSpace(const Arch& arch, ModuleCache& modules, std::shared_ptr<const MemoryMap> map);

  const Arch& arch() const { return arch_; }
  const MemoryMap& map() const { return *map_; }
  /// Goes over to another generation of the map. False if the code differs, so that the cache would be wrong.
  bool adopt(const std::shared_ptr<const MemoryMap>& map);

  /// `pointer` has the mode bit. The site lives as long as this object.
  Site& site(Address pointer, bool in_call) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;  // Fibonacci hashing.
    const uint64_t key = pointer << 1 | (in_call ? 1 : 0);
    Recent& recent = recent_[(key * kGoldenRatio) >> (64 - kRecentBits)];
    if (recent.key != key || recent.site == nullptr) recent = {key, &find_site(key, pointer, in_call)};
    return *recent.site;
  }

  /// Removes the signature from a return address, on a CPU that signs them: the bits above the highest mapping.
  Address unsigned_pointer(uint64_t word) const { return word & pointer_mask_; }

 private:
  static constexpr unsigned kRecentBits = 12;
  struct Recent {
    uint64_t key = 0;
    Site* site = nullptr;
  };

  Site& find_site(uint64_t key, Address pointer, bool in_call);

  const Arch& arch_;
  ModuleCache& modules_;
  std::shared_ptr<const MemoryMap> map_;
  uint64_t pointer_mask_;
  std::unordered_map<uint64_t, Site> sites_;
  Site nowhere_;
  std::vector<Recent> recent_{size_t{1} << kRecentBits};
};

}  // namespace pmp
