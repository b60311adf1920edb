#pragma once

#include <functional>
#include <map>

#include "profile/catalog.h"
#include "symbols/symbolizer.h"

namespace pmp {

/// Puts the disassembly of the sampled functions into the catalog, so that a recording can show it without the
/// binaries.
class Lister {
 public:
  explicit Lister(CatalogBuilder& builder) : builder_(builder) {}

  /// `location` is at `site`.
  void note(Id location, ModuleRules& rules, const CodeSite& site) {
    places_.try_emplace(location, Place{&rules, site});
  }
  /// Counts a sample that ends there.
  void count(Id location);
  /// For the end of a run. The busiest functions come first, up to a limit that keeps the recording small.
  void list(const std::function<Symbolizer&(ModuleRules&)>& symbolizer_of);

 private:
  struct Place {
    ModuleRules* rules;
    CodeSite site;
    uint64_t samples = 0;
  };
  struct Function {
    ModuleRules* rules = nullptr;
    Id module = 0;
    SymbolTable::Symbol extent;
    uint64_t samples = 0;
    std::vector<uint64_t> sampled;
  };

  std::vector<Function> sampled_functions() const;
  Catalog::Listing listing_of(Function& function, Symbolizer& symbolizer);

  CatalogBuilder& builder_;
  std::map<Id, Place> places_;
};

}  // namespace pmp
