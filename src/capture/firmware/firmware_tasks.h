#pragma once

#include <map>

#include "rsp/client/stub.h"

namespace pmp {

/// The tasks or cores that a stub reports as threads. Its calls wait, and need the target to be held.
class FirmwareTasks {
 public:
  static constexpr size_t kMost = 1024;

  struct Task {
    std::string id;  ///< The stub's; empty if it has no threads.
    int number = 0;
    std::string name;
  };

  explicit FirmwareTasks(Stub& stub) : stub_(stub) {}

  const Task& with_id(const std::string& id);
  std::vector<const Task*> all();

 private:
  std::string ask_name(const std::string& id);

  Stub& stub_;
  std::map<uint64_t, Task> tasks_;
};

}  // namespace pmp
