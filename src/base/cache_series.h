#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmp {

/// Files in a directory of the user's cache, of which only the last few are kept.
class CacheSeries {
 public:
  /// The files are `directory`/`prefix`TIME, and an ending.
  CacheSeries(std::string_view directory, std::string_view prefix);

  /// Those with this ending, oldest first.
  std::vector<std::string> paths(std::string_view ending = "") const;
  /// Makes room for one more, and gives its path. Empty if there can be no cache.
  std::string add(std::string_view ending) const;

 private:
  std::string directory_;
  std::string prefix_;
};

}  // namespace pmp
