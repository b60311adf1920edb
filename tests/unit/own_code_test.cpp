#include <doctest/doctest.h>

#include "report/checks/codes.h"
#include "report/formats/profile_formats.h"

namespace pmp {
namespace {

/// A profile from stacks such as "main|work #app.c|malloc #/lib/libc.so.6". After `#` comes a function's source file,
/// or its module if that has ".so" in it. A `!` at the end puts the leaf at a system call.
struct WrittenRun {
  using Stacks = std::vector<std::pair<std::string, int>>;

  explicit WrittenRun(const Stacks& stacks, const std::string& program = "/home/me/app") {
    constexpr Nanos kTick = 10 * kMillisecond;
    CatalogBuilder builder;
    builder.thread(1, 1, "main");
    std::vector<Sample> samples;
    for (const auto& [text, count] : stacks) {
      Id stack = 0;
      for (std::string_view frame : split(text, '|')) {
        const bool at_syscall = frame.ends_with('!');
        frame.remove_suffix(at_syscall ? 1 : 0);
        const size_t mark = frame.rfind(" #");
        const std::string name(frame.substr(0, mark));
        const std::string place(mark == std::string_view::npos ? "" : frame.substr(mark + 2));
        const bool in_library = contains(place, ".so");
        const Id module = builder.module({in_library ? place : program, "", !in_library});
        const Id file = builder.file(in_library ? "" : place);
        const Id function = builder.function({name, "", module, file, 1, !name.starts_with('[')});
        stack = builder.node(stack, builder.location({module, 0, false, at_syscall, {{function, file, 2}}}));
      }
      for (int i = 0; i < count; ++i)
        samples.push_back({samples.size(), static_cast<Nanos>(samples.size()) * kTick, kTick, 0, 0, stack});
    }
    profile = {"test", builder.catalog(), {}, false, static_cast<Nanos>(samples.size()) * kTick, samples.size()};
    profile.replay = [samples](const Visitor& visitor) { std::ranges::for_each(samples, visitor.sample); };
  }

  /// The names of the own functions, in the order in which the stacks have them.
  std::string own(std::vector<std::string> patterns = {}) const {
    OwnCode code(profile.catalog, std::move(patterns));
    std::vector<std::string> names;
    for (Id id = 0; id < profile.catalog.functions.size(); ++id) {
      if (code.is_own(id)) names.push_back(code.short_name_of(id));
    }
    return join(names, " ");
  }

  std::string text(const Format& format, const ReportOptions& options = {}, size_t width = 0) const {
    Report report(profile, options);
    return writer_for(profile_writers(), format).write(report, {false, width});
  }

  Profile profile;
};

std::string own_in(const std::string& stack, const std::string& program = "/home/me/app") {
  return WrittenRun({{stack, 1}}, program).own();
}

std::string counts_of(const std::vector<Focus::Part>& parts) {
  std::string text;
  for (const Focus::Part& part : parts) text += part.label.name + "=" + std::to_string(part.share.count) + " ";
  return text;
}

const WrittenRun& allocating_run() {
  static const WrittenRun run({{"main|ns::log|operator new|malloc #/lib/libc.so.6|_int_malloc #/lib/libc.so.6", 120},
                               {"main|ns::log", 20},
                               {"main|parse|strdup #/lib/libc.so.6|malloc #/lib/libc.so.6", 40},
                               {"main|parse|parse|operator new|malloc #/lib/libc.so.6", 20}});
  return run;
}

}  // namespace

TEST_CASE("own code is told by source files") {
  CHECK(own_in("main #/src/a.cpp|std::sort<int*> #/opt/sdk/include/c++/12/bits/algo.h|less #/src/a.cpp") ==
        "main less");
  CHECK(own_in("main #/src/a.cpp|json::parse #/usr/include/json.hpp") == "main");
  CHECK(own_in("main #/src/a.c|log #/src/log.c|__hidden #/src/include/b.h") == "main log __hidden");
  CHECK(
      own_in("app::main #src/main.rs|serde::de #/home/me/.cargo/registry/src/de.rs|core::ptr::read #/rustc/1/ptr.rs") ==
      "app::main");
}

TEST_CASE("own code is told by names where there are only symbols") {
  CHECK(own_in("_start|main|core::Engine::run|std::vector<int>::resize|boost::hash<int>|memcpy@plt") ==
        "main core::Engine::run");
  CHECK(own_in("std::_Function_handler<void (), Ui::show()::{lambda()#2}>::_M_invoke") ==
        "Ui::show::{lambda#2}::operator()");
  CHECK(own_in("runtime.goexit|main.main|go.uber.org/zap.New|tool/store.Put|sort.Slice|net/http.Get|memeqbody") ==
        "main.main zap.New tool/store.Put");
}

TEST_CASE("the C library of a static program is not own code, but what it calls back is") {
  const WrittenRun run(
      {{"main|malloc|sysmalloc|grow_heap", 1}, {"main|qsort|compare", 1}, {"main|malloc|__restore_rt|on_alarm", 1}});
  CHECK(run.own() == "main compare on_alarm");
}

TEST_CASE("a shared library is own code unless it came with the system") {
  const std::string stack =
      "main|plan #/opt/app/libplan.so|draw #/usr/lib/libdraw.so.1|deflate #/opt/app/libz.so.1|"
      "step #/usr/lib/libapp-core.so|futex #/opt/sdk/libc.so.6";
  CHECK(own_in(stack) == "main plan step");
  CHECK(own_in(stack, "/usr/bin/app") == "main plan draw step");
}

TEST_CASE("--own-code replaces the guess, adds to it or takes from it") {
  const WrittenRun run({{"main #/src/main.c|ns::pack #/src/vendor/pack.c|std::copy|deflate #/lib/libz.so.1", 1}});
  CHECK(run.own({"pack"}) == "ns::pack");
  CHECK(run.own({"app"}) == "main ns::pack");
  CHECK(run.own({"+libz"}) == "main ns::pack deflate");
  CHECK(run.own({"!vendor/"}) == "main");
  ReportOptions options;
  options.view.own_code = {"libzz"};
  CHECK(contains(run.text(formats::kTable, options), "--own-code 'libzz' matches no function"));
}

TEST_CASE("people get library time in its own caller, and scripts get leaves") {
  Report report(allocating_run().profile, {});
  CHECK(report.summary.rows[0].label.name == "_int_malloc");
  const Row& first = report.for_people().summary.rows[0];
  CHECK(first.label.name == "ns::log");
  CHECK(first.self.count == 140);
  REQUIRE(first.library_calls.size() == 1);
  CHECK(first.library_calls[0].label.name == "operator new");
  CHECK(first.library_calls[0].share.count == 120);
  CHECK(contains(allocating_run().text(formats::kFolded), "main;ns::log;operator new;malloc;_int_malloc 120\n"));
  CHECK(contains(allocating_run().text(formats::kTree), "60.0%      operator new\n"));
  CHECK(contains(allocating_run().text(formats::kTable, {.flat = true}), "_int_malloc"));
}

TEST_CASE("a stack without own code keeps its leaf") {
  const WrittenRun run({{"main|sin #/lib/libm.so.6", 1}, {"start_thread #/lib/libc.so.6|worker #/lib/libuv.so.1", 3}});
  ReportOptions options;
  options.view.own = true;
  CHECK(run.text(formats::kFolded, options) == "main 1\nstart_thread;worker 3\n");
}

TEST_CASE("a system call has the name of the function that made it, and not its stub's") {
  const WrittenRun run({{"main|read #/lib/libc.so.6|[libc.so.6+0x10] #/lib/libc.so.6!", 70},
                        {"main|fsync #/lib/libc.so.6|[libc.so.6+0x10] #/lib/libc.so.6!", 50},
                        {"main|[libc.so.6+0x10] #/lib/libc.so.6!", 30}});
  Report report(run.profile, {.flat = true});
  const std::vector<Row>& rows = report.for_people().summary.rows;
  CHECK(rows[0].label.name == "read");
  CHECK(rows[1].label.name == "fsync");
  CHECK(rows[2].label.name == View::kSystemCall);
  CHECK(!contains(run.text(formats::kTable), "unknown-frames"));
  CHECK(report.summary.rows[0].label.name == "[libc.so.6+0x10]");
}

TEST_CASE("--focus splits a total by caller and by callee, over all paths") {
  ReportOptions options;
  options.view.focus = "malloc";
  const Report direct(allocating_run().profile, options);
  CHECK(direct.focus->total.share == doctest::Approx(0.9));
  CHECK(counts_of(direct.focus->callers) == "operator new=140 strdup=40 ");
  CHECK(counts_of(direct.focus->callees) == "_int_malloc=120 ");
  CHECK(direct.focus->self.count == 60);
  CHECK(direct.summary.samples == 180);
  options.view.own = true;
  CHECK(counts_of(Report(allocating_run().profile, options).focus->callers) == "ns::log=120 parse=60 ");
}

TEST_CASE("in focus, recursion counts once, and a name needs no scope") {
  ReportOptions options;
  options.view.focus = "parse";
  const Report report(allocating_run().profile, options);
  CHECK(counts_of(report.focus->callers) == "main=60 ");
  CHECK(counts_of(report.focus->callees) == "strdup=40 operator new=20 ");
  options.view.focus = "log";
  CHECK(Report(allocating_run().profile, options).focus->name == "ns::log");
  options.view.focus = "nothing";
  CHECK(Report(allocating_run().profile, options).warnings.back().code == warning::kNoMatch);
}

TEST_CASE("the table and the tree fit any width, unless full names are wanted") {
  const std::string scopes = "company::product::subsystem::component::detail::Implementation<int, long>::";
  std::string deep = "main";
  for (int i = 0; i < 50; ++i) deep += "|" + scopes + "descend";
  const WrittenRun run(
      {{deep + "|" + scopes + "hot_spot #/src/a_source_file_with_a_long_name.cpp|std::" + scopes + "call", 200}});
  for (const size_t width : {0, 60, 80, 100, 200}) {
    for (const Format& format : {formats::kTable, formats::kTree}) {
      const std::string text = run.text(format, {}, width);
      CAPTURE(text);
      CHECK(contains(text, "hot_spot"));
      size_t widest = 0;
      for (const std::string_view line : split(text, '\n')) widest = std::max(widest, display_width(line));
      CHECK(widest <= (width == 0 ? 120 : width));
    }
  }
  CHECK(contains(run.text(formats::kTable, {.full_names = true}, 80), scopes + "hot_spot"));
}

TEST_CASE("a long tail is no reason for a warning, nor a small self time for 'too few samples'") {
  WrittenRun::Stacks stacks{{"main", 3}};
  for (int i = 0; i < 300; ++i) {
    stacks.emplace_back("main|hot", 2);
    stacks.emplace_back("main|rare" + std::to_string(i), 2);
  }
  const std::string table = WrittenRun(stacks).text(formats::kTable, {.limit = 2});
  CHECK(contains(table, "main"));
  CHECK(!contains(table, "few"));
}

TEST_CASE("with phases, this run's interval stays narrow, and the rows that drift are marked") {
  const WrittenRun run({{"main|early", 1300}, {"main|late", 2700}});
  const Summary summary(run.profile, {});
  const Estimate& late = summary.rows[0].self;
  CHECK(late.run_interval.half_width() < 0.015);
  CHECK(late.interval.half_width() > 0.2);
  CHECK(late.drifts());
  CHECK(!summary.rows[2].total.drifts());
  CHECK(contains(run.text(formats::kTable), "66.0 – 68.9 ~"));
}

}  // namespace pmp
