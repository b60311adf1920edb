#pragma once

#include <map>
#include <string>

#include "capture/firmware/rtos/kernel_memory.h"
#include "image/globals.h"

namespace pmp {

/// Names a kernel's objects that have no name of their own, after the firmware's variables.
class ObjectNames {
 public:
  ObjectNames(const Globals& globals, KernelMemory& memory);

  /// The global handle that points to the object, or else the variable that it is. Empty if there is neither.
  std::string of(Address object);

 private:
  const Global* find_handle(Address object);
  bool points_to(const Global& handle, Address object);

  const Globals& globals_;
  KernelMemory& memory_;
  std::vector<const Global*> handles_;
  std::map<Address, const Global*> found_;
};

}  // namespace pmp
