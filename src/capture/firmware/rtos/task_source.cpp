#include "capture/firmware/rtos/task_source.h"

#include <array>

#include "capture/firmware/rtos/kernel.h"

namespace pmp {
namespace {

struct SourceKind {
  std::string_view name;
  OpenTaskSource open;
};

/// In the order in which they are tried.
constexpr auto kSourceKinds = std::to_array<SourceKind>({
    {"freertos", open_freertos},
    {"zephyr", open_zephyr},
    {"threadx", open_threadx},
    {"server", open_server_threads},
    {"none", open_no_tasks},
});

}  // namespace

std::unique_ptr<TaskSource> open_task_source(const FirmwareTarget& target) {
  const RemoteOptions& options = target.session.stub().options();
  const bool chosen = options.rtos != "auto";
  for (const auto& [name, open] : kSourceKinds) {
    if (chosen && options.rtos != name) continue;
    try {
      if (auto source = open(target)) return source;
    } catch (const Undescribed& missing) {
      if (chosen)
        fail("--rtos {}: the debug information of {} lacks {}; build the kernel with -g", name, options.exe,
             missing.what());
      target.queue.include(fact::kTasksUnseen,
                           Remark(Remark::kernel_not_described, {std::string(name), missing.what()}));
    }
  }
  fail("--rtos {}: pmp finds no such tasks in {}; leave --rtos out, or check that the file is not stripped",
       options.rtos, options.exe);
}

std::vector<std::string> task_source_names() {
  std::vector<std::string> names{"auto"};
  for (const SourceKind& kind : kSourceKinds) names.emplace_back(kind.name);
  return names;
}

}  // namespace pmp
