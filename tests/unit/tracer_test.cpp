#include <doctest/doctest.h>

#include <deque>
#include <set>

#include "base/error.h"
#include "rsp/wire/packet.h"
#include "small_program.h"
#include "trace/tracer.h"

namespace pmp {
namespace {

/// Runs the small program by a script. As on a real CPU, a thread stops only where the code has a breakpoint, and
/// stops there again if it is resumed with its pc unchanged.
class ScriptedProgram : public Debuggee {
 public:
  static constexpr int kPid = 100;
  static constexpr int kChild = 200;

  struct Resume {
    Address pc;  ///< 0 if the registers were left alone.
    bool deliver;
  };

  int pid() const override { return kPid; }
  const Arch& arch() const override { return arch_x86_64(); }

  std::optional<TraceEvent> next(Nanos /*deadline*/) override {
    REQUIRE_FALSE(holding);
    while (events_.empty() && !script_.empty() && !detaching) {
      const auto step = script_.front();
      script_.pop_front();
      step();
    }
    if (events_.empty()) return std::nullopt;
    holding = events_.front();
    events_.pop_front();
    holding->at = now();
    return holding;
  }

  void resume(const Registers* registers, bool deliver) override {
    REQUIRE(holding);
    const TraceEvent event = *std::exchange(holding, std::nullopt);
    const Address pc = registers == nullptr ? 0 : registers->pc;
    if (event.kind == TraceEvent::Kind::breakpoint && !deliver && has_breakpoint(pc, event.thread.pid)) {
      ++repeated_stops;
      events_.push_front(event);
    } else {
      resumes.push_back({pc, deliver});
    }
  }

  void resume_child(int child, bool follow) override {
    child_had_breakpoint = has_breakpoint(small_program::kWork, child);
    if (follow) followed.insert(child);
  }
  bool follows(int child) const override { return followed.contains(child); }

  std::vector<Bytes> read(int process, const std::vector<Range>& ranges) override {
    std::vector<Bytes> contents;
    contents.reserve(ranges.size());
    for (const Range& range : ranges)
      contents.push_back(memory.at(process)->substr(range.start - small_program::kBase, range.size()));
    return contents;
  }

  bool write(int process, const std::vector<std::pair<Address, Bytes>>& changes) override {
    if (link_down) fail<LinkError>("no route");
    if (unwritable.contains(process)) return changes.empty();
    for (const auto& [address, bytes] : changes)
      memory.at(process)->replace(address - small_program::kBase, bytes.size(), bytes);
    return true;
  }

  Bytes proc_file(int /*tid*/, std::string_view name) override {
    return name == "maps" ? Bytes(small_program::kMaps) : name == "comm" ? thread_name + "\n" : "";
  }
  std::string program_path() override { return std::string(small_program::kPath); }
  Fd fetch(const CodeFile& /*file*/, const std::string& /*build_id*/) override {
    return Fd::in_memory(small_program::file());
  }

  bool settled() override { return events_.empty(); }
  void begin_detach() override {
    detaching = true;
    events_.insert(events_.end(), late_events.begin(), late_events.end());
  }
  void detach() override { detached = true; }
  void cancel_launch() override { cancelled = true; }
  bool reconnect() override {
    link_down &= !link_comes_back;
    return !link_down;
  }

  bool has_breakpoint(Address address, int process = kPid) const {
    return address != 0 && memory.at(process)->at(address - small_program::kBase) == '\xcc';
  }
  bool has_own_code(int process = kPid) const {
    const auto code = [](const Bytes& image) {
      return image.substr(small_program::kMain - small_program::kBase, 0x30);
    };
    return code(*memory.at(process)) == code(small_program::file());
  }

  TraceEvent event(TraceEvent::Kind kind, Address pc = 0, ThreadId thread = {kPid, kPid}) const {
    TraceEvent made;
    made.kind = kind;
    made.thread = thread;
    made.registers.pc = pc;
    made.registers.set(arch().sp, small_program::kStack + (pc == small_program::kAfterCall ? 8 : 0));
    made.top_of_stack = small_program::kAfterCall;
    return made;
  }

  // These add a step to the script.
  void then(std::function<void()> step) { script_.push_back(std::move(step)); }
  void then_report(const TraceEvent& reported) {
    then([this, reported] { events_.push_back(reported); });
  }
  void then_reach(Address pc, ThreadId thread = {kPid, kPid}) {
    then([this, pc, thread] {
      if (has_breakpoint(pc, thread.pid)) events_.push_back(event(TraceEvent::Kind::breakpoint, pc, thread));
    });
  }
  void then_call_work(int times, ThreadId thread = {kPid, kPid}) {
    for (int i = 0; i < times; ++i) {
      then_reach(small_program::kWork, thread);
      then_reach(small_program::kAfterCall, thread);
    }
  }
  void then_fork(bool shares_memory) {
    then([this, shares_memory] {
      memory[kChild] = shares_memory ? memory[kPid] : std::make_shared<Bytes>(*memory[kPid]);
      events_.push_back(event(TraceEvent::Kind::child));
      events_.back().child = kChild;
    });
  }
  void then_exec(const std::string& refusal = "") {
    then([this, refusal] {
      memory[kPid] = std::make_shared<Bytes>(small_program::file());
      events_.push_back(event(TraceEvent::Kind::exec));
      events_.back().refusal = refusal;
    });
  }
  /// The instruction that the last resume went to, which is a copy, faults.
  void then_fault_in_copy() {
    then([this] { events_.push_back(event(TraceEvent::Kind::fault, resumes.back().pc)); });
  }

  /// Traces until the script has run out.
  CallTrace trace(const std::string& pattern = "work") {
    options.patterns.emplace_back(pattern);
    options.should_end = [this] { return script_.empty() && events_.empty(); };
    options.on_start = [this](size_t functions) { announced.push_back(functions); };
    return trace_calls(*this, options);
  }

  TraceOptions options;
  std::map<int, std::shared_ptr<Bytes>> memory{{kPid, std::make_shared<Bytes>(small_program::file())}};
  std::set<int> unwritable;
  std::string thread_name = "small";
  std::vector<TraceEvent> late_events;  ///< Reported only after the breakpoints have been removed.
  bool link_down = false;
  bool link_comes_back = false;

  std::optional<TraceEvent> holding;
  std::vector<Resume> resumes;
  std::vector<size_t> announced;
  std::set<int> followed;
  int repeated_stops = 0;
  bool child_had_breakpoint = false;
  bool detaching = false;
  bool detached = false;
  bool cancelled = false;

 private:
  std::deque<std::function<void()>> script_;
  std::deque<TraceEvent> events_;
};

CallStats calls_of_work(const CallTrace& trace) {
  CallStats all;
  for (const auto& [caller, stats] : trace.functions.at(0).callers) all += stats;
  return all;
}

}  // namespace

TEST_CASE_FIXTURE(ScriptedProgram, "each call counts once, though some stops are repeated to time them") {
  then_call_work(100);
  const CallTrace result = trace();
  CHECK(result.failure == "");
  CHECK(calls_of_work(result).calls == 100);
  CHECK(calls_of_work(result).timed == 100);
  CHECK(result.breakpoint_holds.count() == 200);
  CHECK(repeated_stops == 5 + 200 / 64);
  CHECK(announced == std::vector<size_t>{1});
  CHECK(has_own_code());
  CHECK(detached);
}

TEST_CASE_FIXTURE(ScriptedProgram, "without times, a call takes one stop") {
  options.times = false;
  then_call_work(10);
  const CallTrace result = trace();
  CHECK(calls_of_work(result).calls == 10);
  CHECK(result.breakpoint_holds.count() == 10);
}

TEST_CASE_FIXTURE(ScriptedProgram, "a trace that ends while a stop is being repeated releases that thread") {
  options.calls = 1;
  then_call_work(10);
  const CallTrace result = trace();
  CHECK(calls_of_work(result).calls == 1);
  CHECK(repeated_stops == 1);
  CHECK_FALSE(holding);
  CHECK(resumes.back().pc == small_program::kWork);
  CHECK(has_own_code());
}

TEST_CASE_FIXTURE(ScriptedProgram, "a breakpoint that is reported after its removal is neither counted nor delivered") {
  then_call_work(10);
  late_events = {event(TraceEvent::Kind::breakpoint, small_program::kWork)};
  CHECK(calls_of_work(trace()).calls == 10);
  CHECK(resumes.back().pc == small_program::kWork);
  CHECK_FALSE(resumes.back().deliver);
}

TEST_CASE_FIXTURE(ScriptedProgram, "the program's own trap is delivered") {
  then_report(event(TraceEvent::Kind::breakpoint, small_program::kOther));
  CHECK(calls_of_work(trace()).calls == 0);
  REQUIRE(resumes.size() == 1);
  CHECK(resumes[0].deliver);
}

TEST_CASE_FIXTURE(ScriptedProgram, "a fault in a copy is delivered at the original, whose retry is no new call") {
  then_reach(small_program::kWork);
  then_fault_in_copy();
  then_call_work(2);
  CHECK(calls_of_work(trace()).calls == 2);
  CHECK(resumes.at(0).pc != small_program::kWork);
  CHECK(resumes.at(1).pc == small_program::kWork);
  CHECK(resumes.at(1).deliver);
}

TEST_CASE_FIXTURE(ScriptedProgram, "a thread that reuses an id takes over no unfinished call") {
  constexpr ThreadId kThread{kPid, kPid + 1};
  then_reach(small_program::kWork, kThread);
  then([&] { ended_threads.push_back(kThread.tid); });
  then_reach(small_program::kAfterCall, kThread);
  const CallTrace result = trace();
  CHECK(calls_of_work(result).calls == 1);
  CHECK(calls_of_work(result).timed == 0);
}

TEST_CASE_FIXTURE(ScriptedProgram, "a thread that reuses an id, or runs a new program, has its own name and count") {
  then_call_work(2);
  SUBCASE("the id is reused") {
    then([&] { ended_threads.push_back(kPid); });
  }
  SUBCASE("an exec") { then_exec(); }
  then([&] { thread_name = "second"; });
  then_call_work(3);
  const CallTrace result = trace();
  std::map<std::string, uint64_t> calls;
  for (const auto& [thread, count] : result.functions.at(0).threads) calls[thread.name] += count;
  CHECK(calls == std::map<std::string, uint64_t>{{"small", 2}, {"second", 3}});
}

TEST_CASE_FIXTURE(ScriptedProgram, "a forked child loses the breakpoints before it runs") {
  then_call_work(1);
  then_fork(false);
  then_call_work(1);
  CHECK(calls_of_work(trace()).calls == 2);
  CHECK_FALSE(child_had_breakpoint);
  CHECK(followed.empty());
  CHECK(has_own_code(kChild));
}

TEST_CASE_FIXTURE(ScriptedProgram, "a child that shares the memory is taken past the breakpoints, uncounted") {
  then_fork(true);
  then_call_work(1, {kChild, kChild});
  CHECK(calls_of_work(trace()).calls == 0);
  CHECK(child_had_breakpoint);
  CHECK(follows(kChild));
  CHECK(repeated_stops == 0);
  CHECK_FALSE(resumes.back().deliver);
  CHECK(has_own_code(kChild));
}

TEST_CASE_FIXTURE(ScriptedProgram, "a child that keeps its breakpoints is reported") {
  unwritable = {kChild};
  then_fork(false);
  CHECK(contains(trace().failure, "could not be removed from the child process 200"));
  CHECK(follows(kChild));
  CHECK(has_own_code());
}

TEST_CASE_FIXTURE(ScriptedProgram, "an exec gets new breakpoints, and frees a child that had the old memory") {
  then_call_work(2);
  then_fork(true);
  then_exec();
  then([&] { CHECK(has_own_code(kChild)); });
  then_call_work(3);
  CHECK(calls_of_work(trace()).calls == 5);
  CHECK(announced.size() == 1);
  CHECK(has_own_code());
}

TEST_CASE_FIXTURE(ScriptedProgram, "after an exec of a program that can't be traced, that program runs") {
  then_exec("it can't be read");
  CHECK(trace().failure == "it can't be read");
  CHECK_FALSE(holding);
  CHECK(detached);
}

TEST_CASE_FIXTURE(ScriptedProgram, "a program in which nothing matches is not left to run") {
  then_call_work(1);
  CHECK(trace("nonesuch").functions.empty());
  CHECK(cancelled);
  CHECK(announced.empty());
  CHECK(detached);
}

TEST_CASE_FIXTURE(ScriptedProgram, "code that is not the file's is left alone") {
  memory[kPid]->at(small_program::kWork - small_program::kBase) = '\xcc';
  const CallTrace result = trace();
  CHECK(contains(result.functions.at(0).problem, "another tracer"));
  CHECK(has_breakpoint(small_program::kWork));
}

TEST_CASE_FIXTURE(ScriptedProgram, "breakpoints that can't be removed are reported") {
  then([&] { unwritable = {kPid}; });
  CHECK(contains(trace().failure, "could not be removed from process 100"));
}

TEST_CASE_FIXTURE(ScriptedProgram, "after a lost link the breakpoints are removed, or said to remain") {
  SUBCASE("it comes back") { link_comes_back = true; }
  SUBCASE("it stays down") { link_comes_back = false; }
  then_call_work(4);
  then([&] {
    link_down = true;
    fail<LinkError>("no route");
  });
  const CallTrace result = trace();
  CHECK(calls_of_work(result).calls == 4);
  CHECK(result.failure.starts_with("the link to the stub failed: no route"));
  CHECK(has_own_code() == link_comes_back);
  CHECK(contains(result.failure, "may still have breakpoints") == !link_comes_back);
}

}  // namespace pmp
