#include "capture/gdbserver/batch_sampler.h"

#include <algorithm>

#include "linux/syscall_harm.h"

namespace pmp {
namespace {

/// In cpu mode, with more threads than this, the stacks of parked ones are not read.
constexpr size_t kFewThreads = 8;
constexpr uint64_t kReadsToBeSure = 8;

}  // namespace

struct BatchSampler::Batch {
  struct Part {
    RemoteProcess::Thread thread;
    Nanos span = 0;
    bool selected = false;
    Bytes block;
    std::vector<MemoryCopy> memory;
  };

  Tick tick;
  int program = 0;
  Nanos began_at = 0;
  std::vector<Part> parts;
};

void BatchSampler::watch_first() {
  constexpr Nanos kBetweenReads = 5 * kMillisecond;
  Link& link = process_.session().link();
  for (uint64_t reads = 0; reads < kReadsToBeSure && process_.threads().size() <= kFewThreads; ++reads) {
    for (const auto& [tid, thread] : process_.threads()) process_.read_state({}, thread);
    link.wait([] { return false; }, now() + kBetweenReads);
  }
  link.wait_for_replies();
}

std::optional<Remark> BatchSampler::objection() const {
  constexpr uint64_t kLargestGuess = 256 << 10;
  if (process_.threads().size() > kFewThreads)
    return Remark(Remark::many_threads, {std::to_string(process_.threads().size())});
  for (const auto& [tid, thread] : process_.threads()) {
    if (thread->has_slept_unsafely) return Remark(Remark::sleeper_at_risk, {thread->watch.stat().name});
  }
  for (const auto& [tid, thread] : process_.threads()) {
    if (!process_.wants(*thread) && !thread->gone) return Remark::other_threads_not_wanted;
    if (thread->safe_in_a_row < kReadsToBeSure) return Remark::threads_not_known_yet;
  }
  if (!process_.is_known()) return Remark::threads_come_and_go;
  if (largest_guess_ > kLargestGuess || misses_ > 4 + samples_ / 50) return Remark::stack_too_deep_for_batch;
  return std::nullopt;
}

std::vector<Range> BatchSampler::guess(RemoteThread& thread) {
  constexpr uint64_t kLeastMargin = 512;
  constexpr uint64_t kFirstMargin = 8 << 10;
  if (thread.last_stack == 0 && thread.sleep) process_.note_stack_pointer(thread, thread.sleep->sp);
  const StackPlan plan = process_.plan_for(thread);
  std::vector<Range> ranges;
  for (const auto& [stack, lowest] : thread.lowest_sp) {
    const Range mapping = plan.mapping_of(lowest);
    if (mapping.empty()) continue;
    std::vector<Range> planned = plan.ranges(lowest);
    Range& range = planned[0];
    // The more samples have stayed above the mark, the less likely the next is to be far below it.
    const uint64_t margin = kLeastMargin + range.size() / 4 + kFirstMargin * 64 / (64 + thread.watch.polls());
    range.start = (range.start - std::min(margin, range.start - mapping.start)) & ~uint64_t{15};
    largest_guess_ = std::max(largest_guess_, range.size());
    ranges.insert(ranges.end(), planned.begin(), planned.end());
  }
  return ranges;
}

void BatchSampler::request_thread(const std::shared_ptr<Batch>& batch, size_t index) {
  Session& session = process_.session();
  RemoteThread& thread = *batch->parts[index].thread;
  // If the thread is gone, the one before stays selected, and the reads are of that.
  if (index > 0 || thread.watch.tid() != reported_) {
    session.select(thread.watch.tid(),
                   [batch, index](const Reply& reply) { batch->parts[index].selected = reply.ok(); });
  }
  session.link().send(
      "g", [batch, index](const Reply& reply) { batch->parts[index].block = RemoteProcess::register_block(reply); });
  session.check_own_stop(thread.watch.tid());
  for (const Range& range : guess(thread)) {
    session.read_memory(range,
                        [batch, index](MemoryCopy copy) { batch->parts[index].memory.push_back(std::move(copy)); });
  }
}

void BatchSampler::sample(const Tick& tick) {
  constexpr size_t kMostInFlight = 64;
  constexpr Nanos kQuickReplies = 20 * kMillisecond;
  Session& session = process_.session();
  Link& link = session.link();
  // As many as the link holds. More would only wait at the target, and stop it again as soon as it runs.
  // A batch of many threads may fill a slow link for a second, so those go one by one unless the last was quick.
  const bool may_fill_link = process_.threads().size() > kFewThreads && last_replies_ > kQuickReplies;
  const size_t room =
      may_fill_link ? 1 : std::min(static_cast<size_t>(link.round_trip() / tick.span) + 2, kMostInFlight);
  link.wait([&] { return in_flight_ < room; });
  if (session.job_stopped() || session.wait_status()) return;

  const auto batch = std::make_shared<Batch>(Batch{tick, session.execs()});
  for (const RemoteProcess::Thread& thread : process_.due(tick, true)) {
    process_.read_state(tick, thread);
    batch->parts.push_back({thread, thread->watch.take_span()});
  }
  process_.read_locks();
  ++in_flight_;
  session.begin_hold();
  // In all-stop mode `?` stops every thread and waits for them, with no signal that the program could see. Back in
  // non-stop mode, the resume is answered at once.
  link.send("QNonStop:0", [batch](const Reply& reply) { batch->began_at = reply.at; });
  // It also selects the thread that it reports, which is as a rule the same as last time.
  link.send("?", [this, batch](const Reply& reply) {
    reported_ = StopReply::parse(reply.data).value_or(StopReply{}).thread.tid;
    if (!batch->parts.empty()) batch->parts[0].selected = reported_ == batch->parts[0].thread->watch.tid();
  });
  for (size_t i = 0; i < batch->parts.size(); ++i) {
    const RemoteThread& thread = *batch->parts[i].thread;
    const bool idle = !process_.options().wall && batch->parts.size() > kFewThreads && !thread.watch.busy() &&
                      !thread.watch.stat().runnable();
    if (process_.wants(thread) && !idle) {
      request_thread(batch, i);
    } else if (thread.watch.tid() == session.pid()) {
      session.select(session.pid());  // The kernel gives a process's signals to its main thread if it can.
      session.check_own_stop(session.pid());
    }
  }
  link.send("QNonStop:1");
  link.send("vCont;c", [this, batch](const Reply& reply) { finish(*batch, reply.at); });
  link.flush();
}

/// The thread's state is from just before the stop, and its registers tell whether that has changed.
bool BatchSampler::was_running(const RemoteThread& thread, const Registers& registers, Bytes& block) const {
  const StoppedCall call(process_.description().layout, block);
  if (!thread.watch.stat().runnable()) return thread.sleep && thread.sleep->syscall >= 0 && !call.possible();
  // The batch before has made every sleeper runnable, and one may still be waiting to go back to sleep.
  if (thread.is_returning_to_sleep(process_.arch(), registers, call)) return false;
  if (thread.watch.busy()) return !thread.is_only_at_sleep(process_.arch(), registers);
  return registers.value[process_.arch().sp] != thread.last_sleep_sp && !call.waiting();
}

void BatchSampler::finish(Batch& batch, Nanos resumed_at) {
  Session& session = process_.session();
  --in_flight_;
  session.end_hold();
  const Nanos hold = std::max(resumed_at - batch.began_at, kMicrosecond);
  last_replies_ = hold;
  const Nanos doubtful = process_.stub_clock().checks_holds() ? hold : 0;
  const auto is_awake = [](const Batch::Part& part) { return part.thread->watch.stat().runnable(); };
  const double asleep = std::ranges::any_of(batch.parts, is_awake) ? 0 : 1;
  process_.queue().put(
      Hold{StopCause::sample, Hold::kAllThreads, hold, batch.tick.time, "", session.pid(), doubtful, asleep});
  if (batch.program != session.execs()) return;

  process_.note_stop_of_all();
  for (Batch::Part& part : batch.parts) {
    RemoteThread& thread = *part.thread;
    const auto registers = part.selected ? process_.description().layout.decode(part.block) : std::nullopt;
    const bool running = registers ? was_running(thread, *registers, part.block) : thread.watch.stat().runnable();
    const bool wanted = process_.wants(thread) && (running || process_.options().wall);
    if (!registers) {
      if (thread.would_be_interrupted() && !thread.gone) process_.risks().count_broken_sleep(thread);
      if (wanted) process_.queue().count(fact::kLost);
      continue;
    }
    process_.count_harm({part.thread, part.block, part.memory});
    const Address sp = registers->value[process_.arch().sp];
    process_.note_stack_pointer(thread, sp);
    thread.watch.forget_sleep();
    if (!wanted) continue;
    // The first stop of a thread only finds out where its stack is.
    if (part.memory.empty()) {
      thread.watch.keep_span(part.span);
      continue;
    }
    ++samples_;
    if (std::none_of(part.memory.begin(), part.memory.end(),
                     [&](const MemoryCopy& copy) { return copy.range().contains(sp); })) {
      ++misses_;
      process_.queue().count(fact::kMissedGuesses);
    }
    Snapshot snapshot = thread.watch.snapshot(batch.tick, part.span, running);
    snapshot.registers = *registers;
    snapshot.memory = std::move(part.memory);
    snapshot.hold = hold;
    if (running) snapshot.call = StoppedCall(process_.description().layout, part.block).syscall().name;
    process_.submit(thread, std::move(snapshot), part.span);
  }
}

}  // namespace pmp
