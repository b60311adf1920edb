#include "trace/tracer.h"

#include <algorithm>

#include "base/error.h"
#include "linux/proc_text.h"
#include "linux/signals.h"
#include "rsp/wire/packet.h"
#include "trace/traced_program.h"

namespace pmp {
namespace {

class Tracer {
 public:
  Tracer(Debuggee& debuggee, const TraceOptions& options) : debuggee_(debuggee), options_(options) {
    trace_.pid = debuggee.pid();
    trace_.modules =
        std::make_unique<ModuleCache>(ModuleFinder(options.paths, std::bind_front(&Debuggee::fetch, &debuggee)));
  }

  CallTrace run() {
    const bool link_held = attempt([this] { count_calls(); });
    trace_.duration = began_ == 0 ? 0 : now() - began_;
    phase_ = Phase::ending;
    if (start_up_ == StartUp::under_way) debuggee_.cancel_launch();
    const auto release = [this] { let_program_go(); };
    const bool released = (link_held && attempt(release)) || (debuggee_.reconnect() && attempt(release));
    if (!released && has_breakpoints_left()) {
      trace_.failure += fmt::format(
          "; process {} may still have breakpoints, and would stop or die at the next, so restart it", trace_.pid);
    }
    take_other_stops();
    trace_.wait_status = debuggee_.wait_status;
    return std::move(trace_);
  }

 private:
  enum class Phase : uint8_t {
    counting,
    ending,   ///< Threads are stepped over the breakpoints, and nothing is counted.
    removed,  ///< The breakpoints are gone. A thread that hit one just before runs the original instruction.
  };

  enum class StartUp : uint8_t {
    under_way,  ///< The program has yet to load its libraries.
    done,
    nothing_to_trace,
  };

  /// Why a thread is at a breakpoint.
  enum class Hit : uint8_t {
    arrival,            ///< The program has come there.
    timing_repeat,      ///< pmp has resumed it at the breakpoint, to time the way to the next stop.
    retry_after_fault,  ///< The instruction has faulted, and the signal handler has returned to it.
  };

  /// A hit that pmp has caused, and that is still to come. A signal handler may hit other breakpoints first.
  struct ExpectedHit {
    Hit kind;
    Registers registers;
    Nanos resumed_at = 0;
  };

  struct Thread {
    const TracedThread* identity = nullptr;  ///< Null until its first traced call.
    std::optional<ExpectedHit> expected;
    Nanos held_since = 0;

    Hit classify(const Registers& registers) const {
      const bool same =
          expected && expected->registers.pc == registers.pc && expected->registers.value == registers.value;
      return same ? expected->kind : Hit::arrival;
    }
  };

  bool is_counting() const { return phase_ == Phase::counting; }
  bool has_breakpoints_left() const { return program_ && phase_ != Phase::removed && !debuggee_.wait_status; }

  /// False if the link has failed.
  bool attempt(const std::function<void()>& work) {
    const auto note = [this](const std::string& failure) {
      if (trace_.failure.empty()) trace_.failure = failure;
    };
    try {
      work();
    } catch (const LinkError& error) {
      note(fmt::format("the link to the stub failed: {}", error.what()));
      pending_event_.reset();
      return false;
    } catch (const std::exception& error) {
      note(error.what());
    }
    return true;
  }

  void count_calls() {
    while (!debuggee_.settled() && !debuggee_.wait_status) {
      if (options_.should_end()) return;
      serve();
    }
    if (!program_ && !debuggee_.wait_status) begin_program(false);
    while (!debuggee_.wait_status && start_up_ != StartUp::nothing_to_trace && calls_ < options_.calls &&
           now() - began_ < options_.duration && !options_.should_end()) {
      serve();
    }
  }

  void forget_gone_children() {
    for (std::set<int>* children : {&followed_children_, &unwritable_children_})
      std::erase_if(*children, [this](int child) { return !debuggee_.follows(child); });
  }

  void let_program_go() {
    forget_gone_children();
    if (program_) {
      const bool removed = debuggee_.wait_status || program_->breakpoints().remove_from(debuggee_.pid()) ||
                           debuggee_.proc_file(0, "maps").empty();
      phase_ = removed ? Phase::removed : Phase::ending;
      for (const int child : followed_children_) program_->breakpoints().remove_from(child);
    }
    for (const int child : unwritable_children_) {
      if (TracedProgram* program = program_of(child); program != nullptr && program->breakpoints().remove_from(child))
        continue;
      trace_.failure += fmt::format(
          "{}the breakpoints could not be removed from the child process {}, which would die at the next; restart it, "
          "and trace as root a program that makes itself undumpable",
          trace_.failure.empty() ? "" : "; ", child);
      break;
    }
    if (pending_event_) resume_uncounted(*pending_event_);
    debuggee_.begin_detach();
    while (!debuggee_.settled()) serve();
    debuggee_.detach();
    if (has_breakpoints_left())
      fail("the breakpoints could not be removed from process {}, which would die at the next; restart it", trace_.pid);
  }

  bool uses_trap_signal(std::string_view status) const {
    const auto mask = [&](std::string_view field) { return signal_set(status, field); };
    return has_signal(debuggee_.arch().signals, mask("SigCgt") | mask("SigIgn"), gdb_signal::kTrap);
  }

  void begin_program(bool fresh) {
    program_ = std::make_unique<TracedProgram>(debuggee_, options_, trace_);
    trace_.uses_trap_signal |= uses_trap_signal(debuggee_.proc_file(0, "status"));
    program_->begin(fresh);
    if (began_ == 0) began_ = now();
    announce();
  }

  void announce() {
    if (start_up_ != StartUp::under_way || !program_->has_started()) return;
    const auto traced = std::count_if(trace_.functions.begin(), trace_.functions.end(),
                                      [](const TracedFunction& each) { return each.traced; });
    // A module that is named may be loaded later, or be the next program.
    const bool may_match_later = std::any_of(
        options_.patterns.begin(), options_.patterns.end(),
        [&](const FunctionPattern& each) { return each.names_module() && !trace_.matched.contains(&each); });
    start_up_ = traced == 0 && !may_match_later ? StartUp::nothing_to_trace : StartUp::done;
    start_up_ == StartUp::done ? options_.on_start(static_cast<size_t>(traced)) : debuggee_.cancel_launch();
  }

  void serve() {
    take_other_stops();
    // How long until the next check of whether the trace is to end, or at its end whether all threads are settled.
    constexpr Nanos kPatience = 20 * kMillisecond;
    constexpr Nanos kPatienceAtEnd = 2 * kMillisecond;
    pending_event_ = debuggee_.next(now() + (is_counting() ? kPatience : kPatienceAtEnd));
    forget_ended_threads();
    if (!pending_event_) return;
    const TraceEvent event = *pending_event_;
    if (event.kind == TraceEvent::Kind::exec) {
      leave_program();
      if (is_counting() && !event.refusal.empty()) throw Error(event.refusal);
      if (is_counting()) begin_program(true);
    } else if (event.kind == TraceEvent::Kind::child) {
      serve_child(event);
    } else if (Breakpoint* point = breakpoint_of(event);
               point != nullptr && is_counting() && event.thread.pid == trace_.pid) {
      return serve_breakpoint(*point, event);
    }
    resume_uncounted(event);
    tally(event.kind == TraceEvent::Kind::exec ? StopCause::attach : StopCause::signal, event.thread.tid, event.at);
  }

  void forget_ended_threads() {
    for (const int tid : std::exchange(debuggee_.ended_threads, {})) {
      threads_.erase(tid);
      counter_.forget_thread(tid);
    }
  }

  TracedProgram* program_of(int process) {
    return earlier_children_.contains(process) ? earlier_program_.get() : program_.get();
  }

  Breakpoint* breakpoint_of(const TraceEvent& event) {
    const bool may_be_ours = event.kind == TraceEvent::Kind::breakpoint ||
                             (event.kind == TraceEvent::Kind::illegal && debuggee_.arch().breakpoint.may_raise_sigill);
    TracedProgram* program = program_of(event.thread.pid);
    return may_be_ours && program != nullptr ? program->breakpoints().at(event.registers.pc) : nullptr;
  }

  void resume_uncounted(TraceEvent event) {
    pending_event_.reset();
    resumed_at_ = now();
    if (event.kind == TraceEvent::Kind::exec || event.kind == TraceEvent::Kind::child)
      return debuggee_.resume(nullptr, false);
    if (const Breakpoint* point = breakpoint_of(event)) {
      if (point->is_foreign()) return debuggee_.resume(nullptr, true);
      const int process = event.thread.pid;
      if (unwritable_children_.contains(process) || (phase_ != Phase::removed && !earlier_children_.contains(process)))
        point->step_over(event.registers);
      return debuggee_.resume(&event.registers, false);
    }
    // A handler, or a core file, must see a fault where the instruction belongs.
    TracedProgram* program = program_of(event.thread.pid);
    const Breakpoint* moved = event.kind == TraceEvent::Kind::breakpoint || program == nullptr
                                  ? nullptr
                                  : program->breakpoints().with_copy_at(event.registers.pc);
    if (moved == nullptr) return debuggee_.resume(nullptr, true);
    event.registers.pc = moved->address;
    threads_[event.thread.tid].expected = {Hit::retry_after_fault, event.registers};
    debuggee_.resume(&event.registers, true);
  }

  void serve_child(const TraceEvent& event) {
    TracedProgram* program = program_of(event.thread.pid);
    const bool shares = program != nullptr && program->breakpoints().share_memory(event.thread.pid, event.child);
    const bool unwritable = program != nullptr && !shares && !program->breakpoints().remove_from(event.child);
    const bool follow = (shares || unwritable) && program == program_.get();
    earlier_children_.erase(event.child);
    forget_gone_children();
    if (follow && unwritable) unwritable_children_.insert(event.child);
    if (follow) followed_children_.insert(event.child);
    debuggee_.resume_child(event.child, follow);
  }

  /// An exec leaves the old memory to any children that share it.
  void leave_program() {
    forget_gone_children();
    for (const int child : followed_children_) program_->breakpoints().remove_from(child);
    earlier_children_ = std::exchange(followed_children_, {});
    earlier_program_ = std::move(program_);
    counter_.forget_calls();
    threads_.clear();
  }

  void serve_breakpoint(Breakpoint& point, const TraceEvent& event) {
    const int tid = event.thread.tid;
    Thread& thread = threads_[tid];
    const Hit hit = thread.classify(event.registers);
    if (hit == Hit::timing_repeat) {
      note_turnaround(event.at - thread.expected->resumed_at);
    } else {
      thread.held_since = event.at;
    }
    if (hit == Hit::arrival) {
      arrive(point, event);
    } else {
      thread.expected.reset();
    }
    if (!thread.expected && point.is_set() && wants_turnaround()) {
      // The time from a resume to the report of the next stop is the part of a hold that our clock can't see. It is
      // measured by letting the thread run into the same breakpoint again.
      pending_event_.reset();
      thread.expected = {Hit::timing_repeat, event.registers, now()};
      return debuggee_.resume(&event.registers, false);
    }
    const Nanos held_since = thread.held_since;
    resume_uncounted(event);
    trace_.breakpoint_holds.add(tally(StopCause::sample, tid, held_since));
  }

  void arrive(Breakpoint& point, const TraceEvent& event) {
    const int tid = event.thread.tid;
    ++arrivals_;
    if (point.is_return)
      program_->note_arrival(point, counter_.leave(tid, event.at, point, event.registers.value[debuggee_.arch().sp]));
    if (point.watches_loader) program_->follow_libraries();
    if (point.ends_start_up) {
      program_->note_start(point);
      announce();
    }
    if (point.function == nullptr) return;
    const CallCounter::Entry entry = program_->entry_at(point, event);
    if (counter_.is_loop(tid, entry)) {
      ++point.function->loop_stops;
      return;
    }
    counter_.enter(tid, event.at, entry);
    ++calls_;
    const TracedThread*& thread = threads_[tid].identity;
    if (thread == nullptr)
      thread = &*trace_.threads.insert({tid, printable(trim(debuggee_.proc_file(tid, "comm")))}).first;
    ++point.function->threads[*thread];
  }

  bool wants_turnaround() const {
    constexpr uint64_t kAtFirst = 5;
    constexpr uint64_t kThenEvery = 64;
    return calls_ > 0 && turnarounds_.count() < kAtFirst + arrivals_ / kThenEvery;
  }

  void note_turnaround(Nanos length) {
    turnarounds_.add(length);
    turnaround_ = turnarounds_.quantile(0.5);
  }

  Nanos tally(StopCause cause, int tid, Nanos since) {
    const Nanos length = resumed_at_ - since + turnaround_;
    counter_.note_hold(tid, length);
    trace_.tally.add({began_ == 0 ? 0 : std::max<Nanos>(since - began_, 0), length, static_cast<Id>(tid), cause});
    return length;
  }

  void take_other_stops() {
    for (Stop& stop : debuggee_.other_stops) {
      stop.time = began_ == 0 ? 0 : std::max<Nanos>(stop.time - began_, 0);
      stop.length = std::max(stop.length, kMicrosecond);
      trace_.tally.add(stop);
    }
    debuggee_.other_stops.clear();
  }

  Debuggee& debuggee_;
  const TraceOptions& options_;
  CallTrace trace_;
  std::unique_ptr<TracedProgram> program_;
  std::unique_ptr<TracedProgram> earlier_program_;  ///< The program before the last exec.
  /// Children that still have the program's breakpoints, and so are traced until they exec. Most share its memory.
  std::set<int> followed_children_;
  /// Those of them that have a copy of its memory to which pmp may not write, as when their parent is not dumpable.
  std::set<int> unwritable_children_;
  /// Children that were being traced when their parent did an exec.
  std::set<int> earlier_children_;
  CallCounter counter_;
  std::unordered_map<int, Thread> threads_;
  std::optional<TraceEvent> pending_event_;  ///< Its thread is still held.
  Histogram turnarounds_;
  Nanos turnaround_ = 0;
  Nanos resumed_at_ = 0;
  Nanos began_ = 0;
  uint64_t arrivals_ = 0;
  uint64_t calls_ = 0;
  StartUp start_up_ = StartUp::under_way;
  Phase phase_ = Phase::counting;
};

}  // namespace

CallTrace trace_calls(Debuggee& debuggee, const TraceOptions& options) { return Tracer(debuggee, options).run(); }

}  // namespace pmp
