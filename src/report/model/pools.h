#pragma once

#include <map>
#include <set>
#include <string>

#include "profile/catalog.h"

namespace pmp {

/// Groups the threads whose names differ only in a number at the end.
class Pools {
 public:
  explicit Pools(const Catalog& catalog) {
    for (const Catalog::Thread& thread : catalog.threads) names_[pattern_of(thread.name)].insert(thread.name);
  }

  /// "worker-*" for "worker-12", or the thread's own name if no other is like it.
  std::string name_of(const Catalog::Thread& thread) const {
    const std::string pattern = pattern_of(thread.name);
    if (thread.name.empty()) return "[thread]";
    return names_.at(pattern).size() > 1 ? pattern : thread.name;
  }

 private:
  static std::string pattern_of(const std::string& name) {
    const size_t last_letter = name.find_last_not_of("0123456789");
    return last_letter != std::string::npos && last_letter + 1 < name.size() ? name.substr(0, last_letter + 1) + "*"
                                                                             : name;
  }

  std::map<std::string, std::set<std::string>> names_;
};

}  // namespace pmp
