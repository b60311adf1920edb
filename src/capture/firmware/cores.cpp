#include "capture/firmware/cores.h"

#include "capture/firmware/thread_names.h"

namespace pmp {

std::vector<Core> list_cores(Stub& stub) {
  std::vector<Core> cores;
  if (stub.is_emulator()) {
    for (const std::string& thread : stub.list_threads(kMostStubThreads)) {
      cores.push_back({thread, ask_thread_name(stub, thread)});
    }
  }
  if (cores.empty()) cores.emplace_back();
  return cores;
}

}  // namespace pmp
