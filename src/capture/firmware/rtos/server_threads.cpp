#include <algorithm>
#include <map>

#include "base/text.h"
#include "capture/firmware/rtos/task_source.h"
#include "capture/firmware/thread_names.h"

namespace pmp {
namespace {

/// The threads of a debug server that knows the RTOS. One that does not has a single thread, or none.
class ServerThreads final : public TaskSource {
 public:
  explicit ServerThreads(const FirmwareTarget& target)
      : session_(target.session), stub_(session_.stub()), queue_(target.queue) {
    answer_symbols(target.firmware.elf());
  }

  Cost cost() const override { return Cost::stop_report; }
  void begin_halt(bool /*wants_all*/) override { ++halts_; }

  const Task* running_on(size_t /*core*/, const std::optional<Registers>& /*registers*/) override {
    return &task_of(session_.stop().thread_text);
  }

  std::vector<const Task*> all() override {
    std::vector<const Task*> tasks;
    const std::vector<std::string> threads = list_stub_threads(stub_);
    // The one thread of a server that knows no RTOS is the core, by whatever id its stops give.
    if (threads.size() < 2) return tasks;
    tasks.reserve(threads.size());
    for (const std::string& thread : threads) tasks.push_back(&task_of(thread));
    return tasks;
  }

 private:
  struct Known {
    Task task;
    std::string extra_name;  ///< As qThreadExtraInfo last gave it.
    uint64_t checked_in = 0;

    /// A server has no name for a task that is between two of the kernel's lists, but only for that halt.
    bool is_unnamed() const { return task.name == made_up_name(task.thread); }
  };

  /// A server finds the kernel's variables by asking its client for their addresses.
  void answer_symbols(const ElfFile& elf) {
    constexpr int kMostQuestions = 1000;
    std::vector<ElfSymbol> symbols = elf.data_symbols();
    for (const ElfSymbol& function : elf.functions()) symbols.push_back(function);
    Reply question = stub_.link().call("qSymbol::");
    for (int asked = 0; asked < kMostQuestions && question.data.starts_with("qSymbol:"); ++asked) {
      const Bytes name = from_hex(cut(question.data, ':').second).value_or("");
      const auto found = std::ranges::find(symbols, std::string_view(name), &ElfSymbol::name);
      const std::string address = found == symbols.end() ? "" : fmt::format("{:08x}", found->address);
      question = stub_.link().call(fmt::format("qSymbol:{}:{}", address, to_hex(name)));
    }
  }

  const Task& task_of(const std::string& thread) {
    const uint64_t id = thread_number(thread);
    Known& known = known_[id];
    if (known.checked_in == 0) {
      // pyOCD names its only thread after the exception that the core is in.
      const bool is_core = id <= 1 && list_stub_threads(stub_).size() < 2;
      known.task = {id, is_core ? "core" : ask_thread_name(stub_, thread, made_up_name(thread)), thread};
      if (!is_core) queue_.set(fact::kRtos, "server");
    }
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
    }
    if ((!has_extra_info_ || known.is_unnamed()) && known.checked_in != 0 && stub_.offers("qXfer:threads:read+"))
      known.task.name = ask_thread_name(stub_, known.task.thread, known.task.name);
  }

  void take_extra_info(Known& known, const Reply& reply) {
    if (reply.data.empty() && !reply.damaged && !known.is_unnamed() && known.extra_name.empty())
      has_extra_info_ = false;
    std::string name = name_in_extra_info(reply);
    if (name.empty()) return;
    if (known.is_unnamed() || (!known.extra_name.empty() && name != known.extra_name)) known.task.name = name;
    known.extra_name = std::move(name);
  }

  AllStopSession& session_;
  Stub& stub_;
  CaptureQueue& queue_;
  std::map<uint64_t, Known> known_;
  uint64_t halts_ = 0;
  bool has_extra_info_ = true;
};

}  // namespace

std::unique_ptr<TaskSource> open_server_threads(const FirmwareTarget& target) {
  const bool threads_are_cores = !target.cores[0].thread.empty();
  return threads_are_cores ? nullptr : std::make_unique<ServerThreads>(target);
}

}  // namespace pmp
