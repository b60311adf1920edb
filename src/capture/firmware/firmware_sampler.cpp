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
#include "capture/firmware/stack_marks.h"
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
    drop_cores_that_run_on(stub_, cores_, queue_);
    tasks_ = open_tasks({session_, firmware_, *map_, cores_, queue_});
    if (options.wall && tasks_->cost() == TaskSource::Cost::memory_reads) queue_.set(fact::kLocksRead);
    session_.resume(StopCause::attach);
    queue_.set(fact::kFirmware);
    note_method(false);
  }

  const Arch& arch() const final { return description_.layout.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return firmware_.file(); }
  void serve(Nanos deadline) override { link_.poll(deadline); }

  void sample(const Tick& tick) override {
    // Interrupts that fell due during a halt are all handled right after it. A sample then would overstate them.
    while (now() < caught_up_at_) link_.poll(caught_up_at_);
    parts_.clear();
    known_ = bare_metal_stacks(queue_.hints());
    const std::vector<Range> guess = guess_stacks();
    const Nanos hold = guess.empty() ? sample_exactly() : sample_by_guess(guess);
    if (session_.wait_status()) return;
    caught_up_at_ = now() + hold;
    tasks_->end_halt();
    note_method(!guess.empty());
    ++samples_;
    for (Part& part : parts_) submit(part, tick, hold, !guess.empty());
  }

  void release() override {
    // A run that has broken --max-hold gets no more halts.
    if (session_.wait_status() || queue_.facts().has(fact::kFailure)) return;
    const auto stacks =
        measure_task_stacks(session_, *tasks_, *map_, [this](const Task& task) { return tid_of(task.id, task.name); });
    if (!stacks.empty()) queue_.note([&](Facts& facts) { note_task_stacks(facts, stacks); });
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
    bool has_registers_in_stub() const { return running() || !task->thread.empty(); }
    const std::string& name() const { return task != nullptr ? task->name : core->name; }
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
    return tid_of(part.task != nullptr ? part.task->id : thread_number(part.core->thread), part.name());
  }

  int tid_of(uint64_t id, const std::string& name) {
    constexpr size_t kMostTids = 16 * kMostStubThreads;
    const int tid = tids_.try_emplace({id, name}, static_cast<int>(tids_.size()) + 1).first->second;
    if (tids_.size() > kMostTids) {
      fail("the firmware has had over {} threads; check the set-up for its RTOS, or give --rtos none",
           with_commas(kMostTids));
    }
    return tid;
  }

  /// A handler is a thread of its own, whose name only its stack shows.
  bool is_wanted(const Part& part) {
    if (is_chosen(options_.threads, tid_of(part), part.name())) return true;
    const auto registers = registers_of(part);
    return registers && registers->exception != 0;
  }

  bool wants_waiting_tasks() const { return options_.wall && !remote_.only_running_tasks; }

  /// All stacks, if reading those costs less than a round trip would.
  std::vector<Range> guess_stacks() const {
    constexpr uint64_t kLearning = 32;
    constexpr uint64_t kLargestGuess = 4 << 10;
    const bool forced = remote_.method == RemoteOptions::Method::batch;
    const bool worth_it = remote_.method == RemoteOptions::Method::automatic && link_.round_trip() > 2 * kMillisecond &&
                          tasks_->cost() != TaskSource::Cost::memory_reads && link_.traits().byte_time == 0 &&
                          misses_ <= 2 + samples_ / 200;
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
      request_cores();
      for (const Range& range : ranges) request_memory(parts_[0], range);
      find_running_tasks();
    };
    if (stub_.is_emulator() && tasks_->cost() == TaskSource::Cost::nothing) return session_.halt_for(request);
    if (!session_.halt()) return 0;
    request();
    return session_.resume(StopCause::sample);
  }

  Nanos sample_exactly() {
    if (!session_.halt()) return 0;
    request_cores();
    find_running_tasks();
    if (wants_waiting_tasks()) add_waiting();
    // With the stack pointer from the report of the stop, everything can go in one write.
    const auto reported_sp = session_.stop().register_value(arch(), description_.sp_number);
    if (reported_sp && parts_.size() == 1 && !may_need_process_stack_ && options_.threads.empty()) {
      request_stack(parts_[0], *reported_sp);
    } else {
      link_.wait_for_replies();
      for (Part& part : parts_) {
        if (is_wanted(part)) request_stacks(part);
      }
      // OpenOCD sends the next interrupt to the core that was selected last.
      if (cores_.size() > 1 && !stub_.is_emulator()) link_.send("Hg" + cores_[0].thread);
    }
    return session_.resume(StopCause::sample);
  }

  void select(Part& part, const std::string& thread) {
    link_.send("Hg" + thread, [&part](const Reply& reply) { part.selected = reply.ok(); });
  }

  void request_cores() {
    for (const Core& core : cores_) {
      Part& part = parts_.emplace_back(Part{&core});
      if (cores_.size() > 1) select(part, core.thread);
      reader_->request(part.replies, true);
    }
    tasks_->begin_halt(wants_waiting_tasks());
  }

  void find_running_tasks() {
    if (tasks_->cost() == TaskSource::Cost::memory_reads || reader_->steps_for_process_sp()) link_.wait_for_replies();
    if (const auto registers = registers_of(parts_[0]);
        reader_->steps_for_process_sp() && registers && registers->exception != 0)
      reader_->step_for_process_sp(parts_[0].replies);
    for (size_t core = 0; core < cores_.size(); ++core) {
      parts_[core].task = tasks_->running_on(core, registers_of(parts_[core]));
      tid_of(parts_[core]);
    }
  }

  void add_waiting() {
    const std::vector<const Task*> tasks = tasks_->all();
    for (const Task* task : tasks) {
      const auto runs_it = [&](const Part& part) { return part.task != nullptr && part.task->id == task->id; };
      if (std::ranges::any_of(parts_, runs_it)) continue;
      Part& part = parts_.emplace_back(Part{nullptr, task});
      if (!part.has_registers_in_stub() || !is_wanted(part)) continue;
      select(part, task->thread);
      reader_->request(part.replies, false);
    }
  }

  std::optional<Registers> registers_of(const Part& part) const {
    if (!part.has_registers_in_stub()) return part.task->saved;
    return part.selected ? reader_->decode(part.replies) : std::nullopt;
  }

  void request_stacks(Part& part) {
    const auto registers = registers_of(part);
    if (!registers || (!part.running() && part.task->unchanged)) return;
    // Each core has its own view of memory.
    if (cores_.size() > 1 && part.running()) link_.send("Hg" + part.core->thread);
    request_stack(part, registers->value[arch().sp]);
    if (registers->exception != 0 && registers->process_sp.value_or(0) != 0)
      request_stack(part, *registers->process_sp);
  }

  void request_stack(Part& part, Address sp) {
    // A task's own bounds are better than what has been learned, as another task may have been there before.
    const bool is_bounded = part.task != nullptr && part.task->stack.contains(sp);
    const Range range = is_bounded ? Range{sp, part.task->stack.end} : firmware_stack_at(sp, firmware_, *map_, known_);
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
    if (!registers)
      return part.has_registers_in_stub() ? queue_.count(fact::kLost) : queue_.put(without_stack(part, tick, hold));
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
    Snapshot snapshot = bare_snapshot(part, tick, hold);
    snapshot.arch = &arch();
    snapshot.registers = *registers;
    snapshot.memory = std::move(part.memory);
    queue_.put(std::move(snapshot));
  }

  Snapshot without_stack(const Part& part, const Tick& tick, Nanos hold) {
    Snapshot snapshot = bare_snapshot(part, tick, hold);
    snapshot.inferred = "[saved registers not understood]";
    return snapshot;
  }

  Snapshot bare_snapshot(const Part& part, const Tick& tick, Nanos hold) {
    Snapshot snapshot{
        .tid = tid_of(part), .thread_name = part.name(), .tick = tick, .weight = tick.span, .hold = hold, .map = map_};
    snapshot.is_task = part.task != nullptr && parts_.size() > cores_.size();
    if (part.running()) return snapshot;
    const Task& task = *part.task;
    snapshot.running = snapshot.waiting_for_cpu = task.state == Task::State::ready;
    snapshot.suspended = task.state == Task::State::suspended;
    snapshot.reused = task.unchanged;
    if (!task.wait) return snapshot;
    const auto holder = std::ranges::find_if(
        parts_, [&](const Part& each) { return each.task != nullptr && each.task->id == task.wait->holder; });
    snapshot.task_wait = {task.wait->address, task.wait->kind, task.wait->name,
                          holder == parts_.end() ? 0 : tid_of(*holder)};
    return snapshot;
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
  Nanos caught_up_at_ = 0;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_firmware(AllStopSession& session, const RemoteOptions& remote,
                                               const CaptureOptions& options, CaptureQueue& queue,
                                               OpenTaskSource open_tasks) {
  return std::make_unique<FirmwareSampler>(session, remote, options, queue, open_tasks);
}

}  // namespace pmp
