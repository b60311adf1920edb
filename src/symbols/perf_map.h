#pragma once

#include <map>
#include <string>

#include "base/address.h"
#include "base/file.h"

namespace pmp {

/// The names that a process gives its generated code in /tmp/perf-PID.map: lines of "START SIZE name".
class PerfMap {
 public:
  /// How much of the file has been read.
  uint64_t consumed() const { return consumed_; }
  /// Reads what the process has added since, which `file` has from `offset` on.
  void read_more(const Fd& file, uint64_t offset);
  /// Empty if there is no name.
  std::string name_at(Address address) const;

 private:
  struct Entry {
    Address end;
    std::string name;
  };

  uint64_t consumed_ = 0;
  std::map<Address, Entry> entries_;
};

}  // namespace pmp
