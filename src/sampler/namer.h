#pragma once

#include <map>
#include <set>

#include "image/module_finder.h"
#include "profile/profile.h"
#include "sampler/lister.h"
#include "symbols/perf_map.h"
#include "symbols/symbolizer.h"
#include "unwind/address_space.h"

namespace pmp {

/// Turns addresses into the catalog's locations.
class Namer {
 public:
  explicit Namer(CatalogBuilder& builder, FetchSideFile fetch = nullptr)
      : builder_(builder), fetch_(std::move(fetch)) {}

  Id location_of(Site& site, bool scanned, const MemoryMap& map);
  /// `location` has all but its frames.
  Id name(ModuleRules& rules, Catalog::Location location);
  /// The frame "[idle]", if firmware that is halted at `leaf` was waiting for an interrupt.
  std::optional<Id> idle_location(Site& leaf);
  /// The frame that marks a sample as inferred: see Snapshot::inferred.
  Id inferred_location(const std::string& name);
  /// The same place, for a thread that is in this system call there.
  Id in_call(Id location, const std::string& call);
  /// The same place, as the outermost frame of an interrupt handler.
  Id as_handler(Id location);
  /// Says that the samples to come may be in code that has been generated since the last ones.
  void expect_new_code() { current_perf_maps_.clear(); }
  void count_sample_at(Id location) { lister_.count(location); }
  /// See Lister.
  void list_code();
  /// Adds the files in which damage has shown so far, and those that lack symbols or unwind tables.
  void report_files(Facts& facts) const;

 private:
  Id name_generated(const Site& site, bool scanned, const MemoryMap& map);
  const PerfMap& perf_map_of(const MemoryMap& map);

  Symbolizer& symbolizer_of(ModuleRules& rules) { return symbolizers_.try_emplace(&rules, rules).first->second; }

  CatalogBuilder& builder_;
  FetchSideFile fetch_;
  Lister lister_{builder_};
  std::map<std::pair<Id, std::string>, Id> in_calls_;
  std::map<ModuleRules*, Symbolizer> symbolizers_;
  std::map<int, PerfMap> perf_maps_;  ///< By process.
  std::set<int> current_perf_maps_;
};

/// What ModuleFinder needs to put a mismatch among `facts`.
void note_mismatch(Facts& facts, const std::string& file, const std::string& module);

/// Names a recorded profile again, wherever `paths` lead to files of the same builds.
void name_again(Profile& profile, const SearchPaths& paths);

}  // namespace pmp
