#include "capture/firmware/firmware_sampler.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "base/text.h"
#include "base/thread_choice.h"
#include "capture/firmware/firmware_check.h"
#include "capture/firmware/firmware_stacks.h"
#include "capture/firmware/register_reader.h"
#include "capture/firmware/thread_names.h"
#include "capture/learned_stacks.h"

namespace pmp {
namespace {

class FirmwareSampler final : public RemoteSampler {
 public:
  FirmwareSampler(AllStopSession& session, const RemoteOptions& remote, const CaptureOptions& options,
                  CaptureQueue& queue, OpenTaskSource open_tasks)
      : session_(session),
        stub_(session.stub()),
        link_(session.link()),
        remote_(remote),
        options_(options),
        queue_(queue),
        firmware_(remote.exe),
        description_(stub_.describe(remote.arch != nullptr ? remote.arch : &firmware_.arch())) {
    if (!arch().runs_files_of(firmware_.arch())) {
      fail("--exe {} is built for {}, but the target is {}; give the ELF file that was flashed", remote.exe,
           firmware_.arch().name, arch().name);
    }
    map_ = firmware_.map(more_ram());
    verify_firmware(firmware_, stub_, remote, queue_);
    cores_ = list_cores(stub_);
    reader_ = std::make_unique<RegisterReader>(session_, description_, firmware_, cores_.size(), queue_);
    may_need_process_stack_ = reader_->has_process_sp();
    tasks_ = open_tasks({session_, firmware_, cores_});
    session_.resume(StopCause::attach);
    note_method(false);
  }

  const Arch& arch() const final { return description_.layout.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return firmware_.file(); }
  void serve(Nanos deadline) override { link_.poll(deadline); }

  void sample(const Tick& tick) override {
    parts_.clear();
    known_ = bare_metal_stacks(queue_.hints());
    const std::vector<Range> guess = guess_stacks();
    const Nanos hold = guess.empty() ? sample_exactly() : sample_by_guess(guess);
    if (session_.wait_status()) return;
    note_method(!guess.empty());
    ++samples_;
    for (Part& part : parts_) submit(part, tick, hold, !guess.empty());
  }

 private:
  /// What becomes one snapshot of a halt: a core with the task that it runs, or a task that waits.
  struct Part {
    const Core* core = nullptr;
    const Task* task = nullptr;
    bool selected = true;  ///< False if the stub has refused to select its thread.
    RegisterReplies replies;
    std::vector<MemoryCopy> memory;

    bool running() const { return core != nullptr; }
    bool has_saved_registers() const { return !running() && task->saved; }
    const std::string& name() const { return task != nullptr ? task->name : core->name; }
    /// The stub's thread that has its registers.
    const std::string& thread() const {
      return task == nullptr || (running() && !core->thread.empty()) ? core->thread : task->thread;
    }
  };

  std::vector<Range> more_ram() {
    std::vector<Range> ram = remote_.ram;
    if (!stub_.offers("qXfer:memory-map:read+")) return ram;
    for (const Range& range : ram_in_memory_map(stub_.read_object("memory-map", ""))) {
      const std::vector<Range>& peripherals = arch().bare_metal.peripherals;
      const auto overlaps = [&](const Range& other) { return range.end > other.start && range.start < other.end; };
      if (std::none_of(peripherals.begin(), peripherals.end(), overlaps)) ram.push_back(range);
    }
    return ram;
  }

  /// The tid in its snapshots. They are given out in order of appearance.
  int tid_of(const Part& part) {
    constexpr size_t kMostTids = 16 * kMostStubThreads;
    const uint64_t id = part.task != nullptr ? part.task->id : thread_number(part.core->thread);
    const int tid = tids_.try_emplace({id, part.name()}, static_cast<int>(tids_.size()) + 1).first->second;
    if (tids_.size() > kMostTids) {
      fail("the stub has reported over {} threads; check its set-up for the RTOS", with_commas(kMostTids));
    }
    return tid;
  }

  bool is_wanted(const Part& part) { return is_chosen(options_.threads, tid_of(part), part.name()); }
  bool wants_waiting_tasks() const { return options_.wall && !remote_.only_running_tasks; }

  /// All stacks, if reading those costs less than a round trip would.
  std::vector<Range> guess_stacks() const {
    constexpr uint64_t kLearning = 32;
    constexpr uint64_t kLargestGuess = 4 << 10;
    const bool forced = remote_.method == RemoteOptions::Method::batch;
    const bool worth_it = remote_.method == RemoteOptions::Method::automatic && link_.round_trip() > 2 * kMillisecond &&
                          link_.traits().byte_time == 0 && misses_ <= 2 + samples_ / 200;
    const bool possible = samples_ >= kLearning && !link_.in_lockstep() && cores_.size() == 1 &&
                          !wants_waiting_tasks() && !reader_->steps_for_process_sp();
    if ((!forced && !worth_it) || !possible) return {};
    const std::vector<Range> ranges = guess_firmware_stacks(*map_, known_);
    uint64_t total = 0;
    for (const Range& range : ranges) total += range.size();
    return forced || total <= kLargestGuess ? ranges : std::vector<Range>();
  }

  Nanos sample_by_guess(const std::vector<Range>& ranges) {
    const auto request = [&] {
      list_running();
      reader_->request(parts_[0].replies, true);
      for (const Range& range : ranges) request_memory(parts_[0], range);
    };
    if (stub_.is_emulator() && !tasks_->waits_for_stub()) return session_.halt_for(request);
    if (!session_.halt()) return 0;
    request();
    return session_.resume(StopCause::sample);
  }

  Nanos sample_exactly() {
    if (!session_.halt()) return 0;
    list_running();
    if (wants_waiting_tasks()) add_waiting();
    const bool selects =
        std::count_if(parts_.begin(), parts_.end(), [](const Part& part) { return !part.has_saved_registers(); }) > 1;
    std::vector<Part*> wanted;
    for (Part& part : parts_) {
      if (is_wanted(part)) wanted.push_back(&part);
    }
    for (Part* part : wanted) {
      if (part->has_saved_registers()) continue;
      if (selects) link_.send("Hg" + part->thread(), [part](const Reply& reply) { part->selected = reply.ok(); });
      reader_->request(part->replies, part->running());
    }
    // With the stack pointer from the report of the stop, everything can go in one write.
    const auto reported_sp = session_.stop().register_value(arch(), description_.sp_number);
    if (reported_sp && parts_.size() == 1 && !wanted.empty() && !may_need_process_stack_) {
      request_stack(parts_[0], *reported_sp);
    } else {
      link_.wait_for_replies();
      for (Part* part : wanted) request_stacks(*part);
    }
    return session_.resume(StopCause::sample);
  }

  void list_running() {
    for (const Core& core : cores_) {
      parts_.push_back({&core, tasks_->running_on(core)});
      tid_of(parts_.back());
    }
  }

  /// Puts the parts in the order of the source's list, which has the running tasks too.
  void add_waiting() {
    const std::vector<const Task*> tasks = tasks_->all();
    // The one thread of a server that knows no RTOS is the core, by whatever id its stops give.
    if (tasks.size() == 1 && !tasks[0]->saved) return;
    std::deque<Part> running = std::exchange(parts_, {});
    for (const Part& part : running) {
      if (part.task == nullptr || tasks.empty()) parts_.push_back(part);
    }
    for (const Task* task : tasks) {
      const auto found = std::find_if(running.begin(), running.end(), [&](const Part& part) {
        return part.task != nullptr && part.task->id == task->id;
      });
      parts_.push_back({found == running.end() ? nullptr : found->core, task});
    }
  }

  std::optional<Registers> registers_of(const Part& part) const {
    if (part.has_saved_registers()) return part.task->saved;
    return part.selected ? reader_->decode(part.replies) : std::nullopt;
  }

  void request_stacks(Part& part) {
    auto registers = registers_of(part);
    if (registers && registers->exception != 0 && part.running() && reader_->steps_for_process_sp()) {
      reader_->step_for_process_sp(part.replies);
      registers = registers_of(part);
    }
    if (!registers) return;
    // Each core has its own view of memory.
    if (cores_.size() > 1 && part.running()) link_.send("Hg" + part.thread());
    request_stack(part, registers->value[arch().sp]);
    if (registers->exception != 0 && registers->process_sp.value_or(0) != 0)
      request_stack(part, *registers->process_sp);
  }

  void request_stack(Part& part, Address sp) {
    const Range range = firmware_stack_at(sp, firmware_, *map_, known_);
    if (range.start == 0) {
      queue_.include(fact::kStubNotes, {Remark::stack_outside_ram, {std::to_string(sp & ~uint64_t{0xffff})}});
    }
    request_memory(part, range);
  }

  void request_memory(Part& part, Range range) {
    stub_.read_memory(range, [&part](MemoryCopy copy) { part.memory.push_back(std::move(copy)); });
  }

  void submit(Part& part, const Tick& tick, Nanos hold, bool guessed) {
    if (!is_wanted(part)) return;
    const auto registers = registers_of(part);
    if (!registers) return queue_.count(fact::kLost);
    if (part.running() && !reader_->steps_for_process_sp()) {
      may_need_process_stack_ = registers->process_sp.value_or(0) != 0;
    }
    const auto was_read = [&](Address sp) {
      return std::any_of(part.memory.begin(), part.memory.end(),
                         [&](const MemoryCopy& copy) { return sp >= copy.start && sp <= copy.range().end; });
    };
    if (guessed && !was_read(registers->value[arch().sp])) {
      ++misses_;
      samples_ = 0;  // Back to learning.
      queue_.count(fact::kMissedGuesses);
    }
    if (part.running()) queue_.add_cpu_time(tick.span);
    queue_.put(Snapshot{.tid = tid_of(part),
                        .thread_name = part.name(),
                        .tick = tick,
                        .weight = tick.span,
                        .hold = hold,
                        .running = part.running(),
                        .arch = &arch(),
                        .registers = *registers,
                        .memory = std::move(part.memory),
                        .map = map_});
  }

  /// The report names the way in which most of the run was sampled.
  void note_method(bool guessed) {
    balance_ += guessed ? 1 : -1;
    if (balance_ > 1 || balance_ < -1) return;
    queue_.set(fact::kStopMethod, balance_ > 0 ? StopMethod::halt_and_batch : StopMethod::halt);
    queue_.set(fact::kStopReason, balance_ > 0 ? Remark::all_stacks_in_one_write : Remark::registers_then_stack);
  }

  AllStopSession& session_;
  Stub& stub_;
  Link& link_;
  const RemoteOptions& remote_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  Firmware firmware_;
  Description description_;
  std::shared_ptr<const MemoryMap> map_;
  std::vector<Core> cores_;
  std::unique_ptr<RegisterReader> reader_;
  std::unique_ptr<TaskSource> tasks_;
  std::map<std::pair<uint64_t, std::string>, int> tids_;
  bool may_need_process_stack_ = false;

  std::deque<Part> parts_;  ///< Requests in flight refer to these.
  std::vector<Range> known_;
  uint64_t samples_ = 0;
  uint64_t misses_ = 0;
  int64_t balance_ = 0;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_firmware(AllStopSession& session, const RemoteOptions& remote,
                                               const CaptureOptions& options, CaptureQueue& queue,
                                               OpenTaskSource open_tasks) {
  return std::make_unique<FirmwareSampler>(session, remote, options, queue, open_tasks);
}

}  // namespace pmp
