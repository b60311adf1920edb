#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "profile/import/import.h"

namespace pmp {

/// Collects stacks, within an allowance of memory that grows with the size of the file. Throws FormatError.
class Import {
 public:
  struct Amount {
    double count = 0;  ///< Samples or a weight.
    double nanoseconds = 0;
  };

  explicit Import(size_t file_size);

  Facts facts;

  Id module(std::string_view path, std::string_view build_id = "", bool executable = false);
  Id file(std::string_view path);
  /// With an empty name, the function is named after its module.
  Id function(Catalog::Function function);
  Id location(Catalog::Location location);
  Id thread(int tid, std::string_view name);
  /// `path` has locations, outermost first.
  void add(Id thread, const std::vector<Id>& path, Amount amount, bool complete = true);
  /// Accounts for memory that a reader keeps itself.
  void spend(uint64_t bytes);

  const Catalog& catalog() const { return builder_.catalog(); }
  /// For files that don't say what their numbers are: notes if they can't well be numbers of samples.
  void guess_weights();
  Profile finish(const std::string& source, Counts counts) &&;

 private:
  CatalogBuilder builder_;
  uint64_t allowance_;
  std::unordered_map<uint64_t, size_t> index_;
  std::vector<Sample> samples_;
  std::vector<Amount> amounts_;
};

}  // namespace pmp
