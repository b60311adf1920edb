#include "trace/tracer.h"

#include <algorithm>

#include "base/error.h"
#include "linux/proc_text.h"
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
    const bool linked = attempt([this] { count_calls(); });
    trace_.duration = began_ == 0 ? 0 : now() - began_;
    ending_ = true;
    if (!announced_) debuggee_.cancel_launch();
    const auto release = [this] { let_program_go(); };
    if (!(linked && attempt(release)) && !(debuggee_.reconnect() && attempt(release)) && program_ && !removed_ &&
        !debuggee_.wait_status) {
      trace_.failure += fmt::format(
          "; process {} may still have breakpoints, and would stop or die at the next, so restart it", trace_.pid);
    }
    take_other_stops();
    trace_.wait_status = debuggee_.wait_status;
    return std::move(trace_);
  }

 private:
  struct Thread {
    /// It has been sent back to this breakpoint, and its coming there again is no new arrival.
    std::optional<Registers> again;
    Nanos held_since = 0;
    Nanos sent_back_at = 0;  ///< If that was to time a stop.
  };

  /// False if the link has failed.
  bool attempt(const std::function<void()>& work) {
    const auto note = [this](const std::string& failure) {
      if (trace_.failure.empty()) trace_.failure = failure;
    };
    try {
      work();
    } catch (const LinkError& error) {
      note(fmt::format("the link to the stub failed: {}", error.what()));
      unanswered_.reset();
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
    while (!debuggee_.wait_status && !hopeless_ && calls_ < options_.calls && now() - began_ < options_.duration &&
           !options_.should_end()) {
      serve();
    }
  }

  void forget_gone_children() {
    for (std::set<int>* children : {&guests_, &unfreed_})
      std::erase_if(*children, [this](int child) { return !debuggee_.follows(child); });
  }

  void let_program_go() {
    forget_gone_children();
    if (program_) {
      removed_ = debuggee_.wait_status || program_->breakpoints().remove_from(debuggee_.pid()) ||
                 debuggee_.proc_file(0, "maps").empty();
      for (const int guest : guests_) program_->breakpoints().remove_from(guest);
    }
    for (const int child : unfreed_) {
      if (TracedProgram* program = program_of(child); program != nullptr && program->breakpoints().remove_from(child))
        continue;
      trace_.failure += fmt::format(
          "{}the breakpoints could not be removed from the child process {}, which would die at the next; restart it, "
          "and trace as root a program that makes itself undumpable",
          trace_.failure.empty() ? "" : "; ", child);
      break;
    }
    if (unanswered_) pass_by(*unanswered_);
    debuggee_.begin_detach();
    while (!debuggee_.settled()) serve();
    debuggee_.detach();
    if (program_ && !removed_ && !debuggee_.wait_status)
      fail("the breakpoints could not be removed from process {}, which would die at the next; restart it", trace_.pid);
  }

  static bool uses_trap_signal(std::string_view status) {
    const auto mask = [&](std::string_view field) { return parse_integer(proc_field(status, field), 16).value_or(0); };
    return ((mask("SigCgt") | mask("SigIgn")) >> (SIGTRAP - 1) & 1) != 0;
  }

  void begin_program(bool fresh) {
    program_ = std::make_unique<TracedProgram>(debuggee_, options_, trace_);
    trace_.uses_trap_signal |= uses_trap_signal(debuggee_.proc_file(0, "status"));
    program_->begin(fresh);
    if (began_ == 0) began_ = now();
    announce();
  }

  void announce() {
    if (announced_ || !program_->has_started()) return;
    announced_ = true;
    const auto traced = std::count_if(trace_.functions.begin(), trace_.functions.end(),
                                      [](const TracedFunction& each) { return each.traced; });
    // A module that is named may be loaded later, or be the next program.
    hopeless_ = traced == 0 &&
                std::none_of(options_.patterns.begin(), options_.patterns.end(), [&](const FunctionPattern& each) {
                  return each.names_module() && !trace_.matched.contains(&each);
                });
    hopeless_ ? debuggee_.cancel_launch() : options_.on_start(static_cast<size_t>(traced));
  }

  void serve() {
    take_other_stops();
    // How long until the next check of whether the trace is to end, or at its end whether all threads are settled.
    constexpr Nanos kPatience = 20 * kMillisecond;
    constexpr Nanos kPatienceAtEnd = 2 * kMillisecond;
    unanswered_ = debuggee_.next(now() + (ending_ ? kPatienceAtEnd : kPatience));
    if (!unanswered_) return;
    const TraceEvent event = *unanswered_;
    if (event.kind == TraceEvent::Kind::exec) {
      leave_program();
      if (!ending_ && !event.refusal.empty()) throw Error(event.refusal);
      if (!ending_) begin_program(true);
    } else if (event.kind == TraceEvent::Kind::child) {
      serve_child(event);
    } else if (Breakpoint* point = breakpoint_of(event);
               point != nullptr && !ending_ && event.thread.pid == trace_.pid) {
      return serve_breakpoint(*point, event);
    }
    pass_by(event);
    tally(event.kind == TraceEvent::Kind::exec ? StopCause::attach : StopCause::signal, event.thread.tid, event.at);
  }

  TracedProgram* program_of(int process) { return left_behind_.contains(process) ? earlier_.get() : program_.get(); }

  Breakpoint* breakpoint_of(const TraceEvent& event) {
    const bool may_be_ours = event.kind == TraceEvent::Kind::breakpoint ||
                             (event.kind == TraceEvent::Kind::illegal && debuggee_.arch().has_thumb());
    TracedProgram* program = program_of(event.thread.pid);
    return may_be_ours && program != nullptr ? program->breakpoints().at(event.registers.pc) : nullptr;
  }

  /// Resumes a thread without counting anything.
  void pass_by(TraceEvent event) {
    unanswered_.reset();
    resumed_at_ = now();
    if (event.kind == TraceEvent::Kind::exec || event.kind == TraceEvent::Kind::child)
      return debuggee_.resume(nullptr, false);
    if (const Breakpoint* point = breakpoint_of(event)) {
      if (point->foreign) return debuggee_.resume(nullptr, true);
      const int process = event.thread.pid;
      if (unfreed_.contains(process) || (!removed_ && !left_behind_.contains(process)))
        point->get_past(event.registers);
      return debuggee_.resume(&event.registers, false);
    }
    // A handler, or a core file, must see a fault where the instruction belongs.
    TracedProgram* program = program_of(event.thread.pid);
    const Breakpoint* moved = event.kind == TraceEvent::Kind::breakpoint || program == nullptr
                                  ? nullptr
                                  : program->breakpoints().with_copy_at(event.registers.pc);
    if (moved == nullptr) return debuggee_.resume(nullptr, true);
    event.registers.pc = moved->address;
    threads_[event.thread.tid] = {event.registers};
    debuggee_.resume(&event.registers, true);
  }

  void serve_child(const TraceEvent& event) {
    TracedProgram* program = program_of(event.thread.pid);
    const bool shares = program != nullptr && program->breakpoints().share_memory(event.thread.pid, event.child);
    const bool unfreed = program != nullptr && !shares && !program->breakpoints().remove_from(event.child);
    const bool follow = (shares || unfreed) && program == program_.get();
    left_behind_.erase(event.child);
    forget_gone_children();
    if (follow && unfreed) unfreed_.insert(event.child);
    if (follow) guests_.insert(event.child);
    debuggee_.resume_child(event.child, follow);
  }

  /// An exec leaves the old memory to any children that share it.
  void leave_program() {
    forget_gone_children();
    for (const int guest : guests_) program_->breakpoints().remove_from(guest);
    left_behind_ = std::exchange(guests_, {});
    earlier_ = std::move(program_);
    counter_.forget_calls();
    threads_.clear();
  }

  void serve_breakpoint(Breakpoint& point, const TraceEvent& event) {
    const int tid = event.thread.tid;
    Thread& thread = threads_[tid];
    const bool again =
        thread.again && thread.again->pc == event.registers.pc && thread.again->value == event.registers.value;
    if (again && thread.sent_back_at != 0) note_turnaround(event.at - thread.sent_back_at);
    if (!again || thread.sent_back_at == 0) thread.held_since = event.at;
    if (again) thread = {std::nullopt, thread.held_since};
    if (!again) arrive(point, event);
    if (!thread.again && point.armed && wants_turnaround()) {
      // The time from a resume to the report of the next stop is the part of a hold that our clock can't see. It is
      // measured by letting the thread run into the same breakpoint again.
      thread.again = event.registers;
      unanswered_.reset();
      thread.sent_back_at = now();
      return debuggee_.resume(&event.registers, false);
    }
    const Nanos held_since = thread.held_since;
    pass_by(event);
    trace_.breakpoint_holds.add(tally(StopCause::sample, tid, held_since));
  }

  void arrive(Breakpoint& point, const TraceEvent& event) {
    const int tid = event.thread.tid;
    ++arrivals_;
    if (point.is_return)
      program_->note_arrival(point, counter_.leave(tid, event.at, point, event.registers.value[debuggee_.arch().sp]));
    if (point.tells_of_libraries) program_->follow_libraries();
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
    if (!trace_.thread_names.contains(tid))
      trace_.thread_names[tid] = printable(trim(debuggee_.proc_file(tid, "comm")));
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
  std::unique_ptr<TracedProgram> earlier_;
  /// Children that share the program's memory, and so its breakpoints, until they exec.
  std::set<int> guests_;
  /// Those of them whose memory pmp may not write to, as when their parent is not dumpable. They share none, but keep
  /// the breakpoints all the same.
  std::set<int> unfreed_;
  /// The guests of the program before the last exec.
  std::set<int> left_behind_;
  CallCounter counter_;
  std::unordered_map<int, Thread> threads_;
  std::optional<TraceEvent> unanswered_;
  Histogram turnarounds_;
  Nanos turnaround_ = 0;
  Nanos resumed_at_ = 0;
  Nanos began_ = 0;
  uint64_t arrivals_ = 0;
  uint64_t calls_ = 0;
  bool announced_ = false;
  bool hopeless_ = false;
  bool ending_ = false;
  bool removed_ = false;
};

}  // namespace

CallTrace trace_calls(Debuggee& debuggee, const TraceOptions& options) { return Tracer(debuggee, options).run(); }

}  // namespace pmp
