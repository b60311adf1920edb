#include "capture/firmware/firmware_sampler.h"

#include <algorithm>

#include "base/text.h"
#include "base/thread_choice.h"
#include "capture/firmware/firmware_check.h"
#include "capture/firmware/firmware_stacks.h"
#include "capture/firmware/firmware_tasks.h"

namespace pmp {
namespace {

class FirmwareSampler final : public RemoteSampler {
 public:
  FirmwareSampler(AllStopSession& session, const RemoteOptions& remote, const CaptureOptions& options,
                  CaptureQueue& queue)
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
    if (stub_.is_emulator()) cores_ = tasks_.all();
    find_extra_registers();
    session_.resume(StopCause::attach);
    note_method(false);
  }

  const Arch& arch() const final { return description_.layout.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return firmware_.file(); }
  void serve(Nanos deadline) override { link_.poll(deadline); }

  void sample(const Tick& tick) override {
    parts_.clear();
    known_ = known_firmware_stacks(queue_.hints());
    const std::vector<Range> guess = guess_stacks();
    const Nanos hold = guess.empty() ? sample_exactly() : sample_by_guess(guess);
    if (session_.wait_status()) return;
    note_method(!guess.empty());
    ++samples_;
    for (Part& part : parts_) submit(part, tick, hold, !guess.empty());
  }

 private:
  using Task = FirmwareTasks::Task;

  /// One task in one halt.
  struct Part {
    const Task* task;
    bool running = true;
    bool selected = true;
    Bytes block;
    std::vector<std::pair<Reg, uint64_t>> extras;
    std::vector<MemoryCopy> memory;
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

  static Bytes block_in(const Reply& reply) {
    // A task that waits has no value for some registers.
    Bytes digits = reply.failed() ? "" : reply.data;
    std::replace(digits.begin(), digits.end(), 'x', '0');
    return from_hex(digits).value_or("");
  }

  /// Those that the walk needs, and that the reply to `g` is too short for.
  void find_extra_registers() {
    const Bytes block = block_in(link_.call("g"));
    if (!description_.layout.decode(block)) fail("the stub gives no registers; check that it can halt this core");
    for (const Reg role : arch().bare_metal.system_registers) {
      const auto number = description_.number_of(role);
      if (number && !description_.layout.read(block, role)) extras_.emplace_back(role, *number);
    }
    if (!arch().bare_metal.exceptions) return;
    const bool has_process_sp = description_.number_of(RegisterLayout::kProcessSp).has_value();
    if (!has_process_sp) reader_ = firmware_.process_sp_reader();
    may_need_process_stack_ = has_process_sp || reader_;
    if (reader_ && (!stub_.steps_in_private() || cores_.size() != 1)) {
      reader_.reset();
      queue_.include(fact::kStubNotes, Remark::no_psp_register);
    }
  }

  /// All stacks, from the deepest that each has been, if reading those costs less than a round trip would.
  std::vector<Range> guess_stacks() const {
    constexpr uint64_t kLearning = 32;
    constexpr uint64_t kMargin = 128;
    constexpr uint64_t kLargestGuess = 4 << 10;
    const bool forced = remote_.method == RemoteOptions::Method::batch;
    const bool worth_it = remote_.method == RemoteOptions::Method::automatic && link_.round_trip() > 2 * kMillisecond &&
                          link_.traits().byte_time == 0 && misses_ <= 2 + samples_ / 200;
    if ((!forced && !worth_it) || samples_ < kLearning || link_.in_lockstep() || reads_all_tasks() || reader_)
      return {};
    std::vector<Range> ranges;
    uint64_t total = 0;
    for (const Range& stack : known_) {
      const Mapping* ram = map_->find(stack.start);
      if (ram == nullptr || ram->executable) continue;
      const Address start = stack.start - std::min(kMargin + stack.size() / 4, stack.start - ram->range.start);
      ranges.push_back({start & ~uint64_t{3}, std::min(stack.end, ram->range.end)});
      total += ranges.back().size();
    }
    return forced || total <= kLargestGuess ? ranges : std::vector<Range>();
  }

  bool reads_all_tasks() const { return cores_.size() > 1 || (options_.wall && !remote_.only_running_tasks); }

  Nanos sample_by_guess(const std::vector<Range>& ranges) {
    const auto request = [&](const Task& task) {
      parts_.push_back({&task});
      request_registers(0);
      for (const Range& range : ranges) request_memory(0, range);
    };
    if (!cores_.empty()) return session_.halt_for([&] { request(*cores_[0]); });
    if (!session_.halt()) return 0;
    request(tasks_.with_id(session_.stop().thread_text));
    return session_.resume(StopCause::sample);
  }

  Nanos sample_exactly() {
    if (!session_.halt()) return 0;
    const Task& current = tasks_.with_id(session_.stop().thread_text);
    std::vector<const Task*> tasks = cores_;
    if (cores_.empty() && reads_all_tasks()) tasks = tasks_.all();
    const bool selects = tasks.size() > 1;
    if (!selects) tasks = {cores_.empty() ? &current : cores_[0]};
    for (const Task* task : tasks) {
      if (!is_chosen(options_.threads, task->number, task->name)) continue;
      const size_t index = parts_.size();
      parts_.push_back({task, !cores_.empty() || task == &current});
      if (selects)
        link_.send("Hg" + task->id, [this, index](const Reply& reply) { parts_[index].selected = reply.ok(); });
      request_registers(index);
    }
    // With the stack pointer from the report of the stop, everything can go in one write.
    const auto early = session_.stop().register_value(description_.sp_number);
    if (early && !selects && !parts_.empty() && !may_need_process_stack_) {
      request_stack(0, *early);
    } else {
      link_.wait_for_replies();
      for (size_t i = 0; i < parts_.size(); ++i) request_stacks(i);
    }
    return session_.resume(StopCause::sample);
  }

  void request_registers(size_t index) {
    link_.send("g", [this, index](const Reply& reply) { parts_[index].block = block_in(reply); });
    if (!parts_[index].running) return;
    for (const auto& [role, number] : extras_) {
      link_.send(fmt::format("p{:x}", number), [this, index, role = role](const Reply& reply) {
        const Bytes value = block_in(reply);
        if (value.size() == arch().word_size) {
          parts_[index].extras.emplace_back(role, arch().load(value));
        }
      });
    }
  }

  std::optional<Registers> registers_in(const Part& part) const {
    auto registers = part.selected ? description_.layout.decode(part.block) : std::nullopt;
    for (const auto& [role, value] : part.extras) {
      if (registers) description_.layout.assign(*registers, role, value);
    }
    return registers;
  }

  void request_stacks(size_t index) {
    auto registers = registers_in(parts_[index]);
    if (!registers) return;
    if (registers->exception != 0 && reader_) {
      borrow_process_sp(parts_[index]);
      registers->process_sp = registers_in(parts_[index])->process_sp;
    }
    // Each core has its own view of memory.
    if (cores_.size() > 1) link_.send("Hg" + parts_[index].task->id);
    request_stack(index, registers->value[arch().sp]);
    if (registers->exception != 0 && registers->process_sp.value_or(0) != 0) {
      request_stack(index, *registers->process_sp);
    }
  }

  /// QEMU before version 8 does not show psp. So its core is made to run one instruction of the firmware's own that
  /// reads it, with interrupts held off, and all registers are put back.
  void borrow_process_sp(Part& part) {
    const RegisterLayout& layout = description_.layout;
    if ((layout.read(part.block, RegisterLayout::kStatus).value_or(0) & reader_->unsafe_status) != 0) return;
    const std::string undo = "G" + to_hex(part.block);
    Bytes changed = part.block;
    layout.write(changed, RegisterLayout::kPc, reader_->address);
    session_.set_undo(undo);
    const bool stepped = link_.call("G" + to_hex(changed)).ok() && !link_.call("s").failed();
    link_.send("g", [&part, &layout, stepped, reader = *reader_](const Reply& reply) {
      const auto after = layout.decode(block_in(reply));
      if (stepped && after && after->pc == reader.address + reader.size)
        part.extras.emplace_back(RegisterLayout::kProcessSp, after->value[reader.destination]);
    });
    link_.call(undo);
    session_.set_undo("");
    queue_.include(fact::kStubNotes, Remark::psp_read_by_stepping);
  }

  void request_stack(size_t index, Address sp) {
    const Range range = firmware_stack_at(sp, firmware_, *map_, known_);
    if (range.start == 0) {
      queue_.include(fact::kStubNotes, {Remark::stack_outside_ram, {std::to_string(sp & ~uint64_t{0xffff})}});
    }
    request_memory(index, range);
  }

  void request_memory(size_t index, Range range) {
    stub_.read_memory(range, [this, index](MemoryCopy copy) { parts_[index].memory.push_back(std::move(copy)); });
  }

  void submit(Part& part, const Tick& tick, Nanos hold, bool guessed) {
    if (!is_chosen(options_.threads, part.task->number, part.task->name)) return;
    const auto registers = registers_in(part);
    if (!registers) return queue_.count(fact::kLost);
    if (part.running && !reader_) may_need_process_stack_ = registers->process_sp.value_or(0) != 0;
    const auto was_read = [&](Address sp) {
      return std::any_of(part.memory.begin(), part.memory.end(),
                         [&](const MemoryCopy& copy) { return sp >= copy.start && sp <= copy.range().end; });
    };
    if (guessed && !was_read(registers->value[arch().sp])) {
      ++misses_;
      samples_ = 0;  // Back to learning.
      queue_.count(fact::kMissedGuesses);
    }
    if (part.running) queue_.add_cpu_time(tick.span);
    queue_.put(Snapshot{.tid = part.task->number,
                        .thread_name = part.task->name,
                        .tick = tick,
                        .weight = tick.span,
                        .hold = hold,
                        .running = part.running,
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
  FirmwareTasks tasks_{stub_};
  /// An emulator's threads are its cores, and all of them run.
  std::vector<const Task*> cores_;
  std::vector<std::pair<Reg, uint32_t>> extras_;
  std::optional<ProcessSpReader> reader_;
  bool may_need_process_stack_ = false;

  std::vector<Part> parts_;
  std::vector<Range> known_;
  uint64_t samples_ = 0;
  uint64_t misses_ = 0;
  int64_t balance_ = 0;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_firmware(AllStopSession& session, const RemoteOptions& remote,
                                               const CaptureOptions& options, CaptureQueue& queue) {
  return std::make_unique<FirmwareSampler>(session, remote, options, queue);
}

}  // namespace pmp
