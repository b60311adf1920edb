#include "capture/firmware/rtos/task_source.h"

namespace pmp {

std::unique_ptr<TaskSource> open_task_source(const FirmwareTarget& target) {
  for (const OpenTaskSource open : {open_server_threads}) {
    if (auto source = open(target)) return source;
  }
  return open_no_tasks(target);
}

}  // namespace pmp
