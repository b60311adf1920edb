#pragma once

#include <map>
#include <string>

#include "base/address.h"

namespace pmp {

/// The names that a process gives its generated code in /tmp/perf-PID.map: lines of "START SIZE name".
class PerfMap {
 public:
  explicit PerfMap(std::string path) : path_(std::move(path)) {}

  /// Reads what the process has added since the last call. Empty if there is no name.
  std::string name_at(Address address);

 private:
  struct Entry {
    Address end;
    std::string name;
  };

  void read_more();

  std::string path_;
  uint64_t consumed_ = 0;
  std::map<Address, Entry> entries_;
};

}  // namespace pmp
