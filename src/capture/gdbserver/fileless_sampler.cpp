#include "capture/gdbserver/fileless_sampler.h"

#include <algorithm>

#include "base/text.h"
#include "base/thread_choice.h"
#include "capture/gdbserver/loaded_modules.h"
#include "capture/gdbserver/remote_process.h"

namespace pmp {
namespace {

ElfHead head_of_program(const RemoteOptions& remote) {
  if (remote.exe.empty()) {
    fail("the stub at {} gives no access to files; give the program with --exe FILE, and its libraries with --sysroot",
         remote.address);
  }
  ElfHead head = ElfHead::read(Fd::open(remote.exe));
  if (head.arch == nullptr) fail("--exe {} is not an ELF program; give the linked binary", remote.exe);
  return head;
}

class FilelessSampler final : public RemoteSampler {
 public:
  FilelessSampler(AllStopSession& session, const RemoteOptions& remote, const CaptureOptions& options,
                  CaptureQueue& queue, const ElfHead& program)
      : session_(session),
        options_(options),
        queue_(queue),
        name_(base_name(remote.exe)),
        description_(session.stub().describe(program.arch)),
        modules_(session.stub(), remote.exe, program) {
    if (!arch().runs_files_of(*program.arch)) {
      fail("--exe {} is built for {}, but the target is {}; give the program that the stub runs", remote.exe,
           program.arch->name, arch().name);
    }
    queue.set(fact::kProgram, name_);
    queue.set(fact::kStopMethod, StopMethod::interrupt);
    queue.set(fact::kStopReason, Remark::stub_stops_all_threads);
    queue.include(fact::kStubNotes, Remark::no_access_to_files);
    session_.resume(StopCause::attach);
  }

  const Arch& arch() const final { return description_.layout.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return modules_.executable(); }
  void serve(Nanos deadline) override { session_.link().poll(deadline); }

  void sample(const Tick& tick) override {
    if (!session_.halt()) return;
    std::vector<int> tids{session_.stop().thread.tid};
    if (options_.wall) session_.list_threads(0, [&](const std::vector<int>& all) { tids = all; });
    std::vector<Snapshot> snapshots;
    for (const int tid : tids) {
      if (!is_chosen(options_.threads, tid, name_)) continue;
      if (auto snapshot = copy_thread(tid)) snapshots.push_back(std::move(*snapshot));
    }
    const Nanos hold = session_.resume(StopCause::sample);
    for (Snapshot& snapshot : snapshots) {
      snapshot.tick = tick;
      snapshot.weight = tick.span;
      snapshot.hold = hold;
      queue_.add_cpu_time(tick.span);
      queue_.put(std::move(snapshot));
    }
  }

 private:
  std::optional<Snapshot> copy_thread(int tid) {
    constexpr uint64_t kPage = 4096;
    session_.select(tid);
    const auto registers = description_.layout.decode(RemoteProcess::register_block(session_.link().call("g")));
    if (!registers) {
      queue_.count(fact::kLost);
      return std::nullopt;
    }
    const auto snapshot = std::make_shared<Snapshot>(Snapshot{.pid = session_.pid(), .tid = tid, .thread_name = name_});
    // A read that crosses the end of the stack fails as a whole.
    const Address sp = registers->value[arch().sp];
    for (Address at = sp - arch().red_zone, end = stack_end(tid, sp); at < end; at = (at | (kPage - 1)) + 1) {
      session_.read_memory({at, std::min(end, (at | (kPage - 1)) + 1)},
                           [snapshot](MemoryCopy copy) { snapshot->memory.push_back(std::move(copy)); });
    }
    session_.link().wait_for_replies();
    look_for_new_code(registers->pc);
    snapshot->arch = &arch();
    snapshot->registers = *registers;
    snapshot->map = modules_.map();
    return std::move(*snapshot);
  }

  Address stack_end(int tid, Address sp) const {
    constexpr uint64_t kOfUnknownStack = 64 << 10;
    constexpr uint64_t kAboveOutermost = 64;
    uint64_t size = modules_.main_stack_top() - sp;
    for (const StackHint::Known& known : queue_.hints().of(tid).stacks)
      size = std::min(size, known.range.end + kAboveOutermost - sp);
    return sp + (size > kMaxStackCopy ? kOfUnknownStack : size);
  }

  /// Callers can be in a new library too, so the list is also read now and then without a reason.
  void look_for_new_code(Address pc) {
    const Nanos rest = modules_.map()->find(pc) == nullptr ? 50 * kMillisecond : 2 * kSecond;
    if (now() - refreshed_at_ < rest) return;
    modules_.refresh();
    refreshed_at_ = now();
  }

  AllStopSession& session_;
  const CaptureOptions& options_;
  CaptureQueue& queue_;
  std::string name_;
  Description description_;
  LoadedModules modules_;
  Nanos refreshed_at_ = 0;
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_without_files(AllStopSession& session, const RemoteOptions& remote,
                                                    const CaptureOptions& options, CaptureQueue& queue) {
  return std::make_unique<FilelessSampler>(session, remote, options, queue, head_of_program(remote));
}

}  // namespace pmp
