#include <map>

#include "capture/firmware/rtos/task_source.h"
#include "capture/firmware/thread_names.h"

namespace pmp {
namespace {

/// The threads of a debug server that knows the RTOS. One that does not has a single thread, or none.
class ServerThreads final : public TaskSource {
 public:
  explicit ServerThreads(AllStopSession& session) : session_(session), stub_(session.stub()) {}

  const Task* running_on(const Core& /*core*/) override {
    ++halts_;
    return &task_of(session_.stop().thread_text);
  }

  std::vector<const Task*> all() override {
    std::vector<const Task*> tasks;
    for (const std::string& thread : stub_.list_threads(kMostStubThreads)) tasks.push_back(&task_of(thread));
    return tasks;
  }

 private:
  struct Known {
    Task task;
    std::string extra_name;  ///< As qThreadExtraInfo last gave it.
    uint64_t checked_in = 0;
  };

  const Task& task_of(const std::string& thread) {
    const uint64_t id = thread_number(thread);
    Known& known = known_[id];
    if (known.checked_in == 0) known.task = {id, ask_thread_name(stub_, thread), thread};
    // Threads 0 and 1 stand for the core. Other ids are mostly addresses, which a new task takes over from a deleted
    // one with no sign but its name.
    if (known.checked_in != halts_ && id > 1) check_name(known);
    known.checked_in = halts_;
    return known.task;
  }

  /// A queued request costs no round trip. A server that has names only in its XML list takes one.
  void check_name(Known& known) {
    if (has_extra_info_) {
      stub_.link().send("qThreadExtraInfo," + known.task.thread,
                        [this, &known](const Reply& reply) { take_extra_info(known, reply); });
    } else if (known.checked_in != 0 && stub_.offers("qXfer:threads:read+")) {
      known.task.name = ask_thread_name(stub_, known.task.thread);
    }
  }

  void take_extra_info(Known& known, const Reply& reply) {
    if (reply.data.empty() && !reply.damaged) has_extra_info_ = false;
    std::string name = name_in_extra_info(reply);
    if (name.empty()) return;
    if (!known.extra_name.empty() && name != known.extra_name) known.task.name = name;
    known.extra_name = std::move(name);
  }

  AllStopSession& session_;
  Stub& stub_;
  std::map<uint64_t, Known> known_;
  uint64_t halts_ = 0;
  bool has_extra_info_ = true;
};

}  // namespace

std::unique_ptr<TaskSource> open_server_threads(const FirmwareTarget& target) {
  const bool threads_are_cores = !target.cores[0].thread.empty();
  return threads_are_cores ? nullptr : std::make_unique<ServerThreads>(target.session);
}

}  // namespace pmp
