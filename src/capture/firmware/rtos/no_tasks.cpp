#include "capture/firmware/rtos/task_source.h"

namespace pmp {
namespace {

/// For firmware whose tasks nobody can list: only what runs on each core is sampled.
class NoTasks final : public TaskSource {
 public:
  Cost cost() const override { return Cost::nothing; }
  const Task* running_on(size_t /*core*/, const std::optional<Registers>& /*registers*/) override { return nullptr; }
  std::vector<const Task*> all() override { return {}; }
};

}  // namespace

std::unique_ptr<TaskSource> open_no_tasks(const FirmwareTarget& /*target*/) { return std::make_unique<NoTasks>(); }

}  // namespace pmp
