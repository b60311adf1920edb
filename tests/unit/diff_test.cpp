#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "report/diff/diff_formats.h"
#include "tools/made_up_program.h"

namespace pmp {
namespace {

/// One run of each of two programs, and their comparison.
struct ComparedRuns {
  ComparedRuns(const MadeUpProgram& first, const MadeUpProgram& second)
      : before{first.run(random)}, after{second.run(random)}, diff(before, after, {}, 0.01) {}

  /// "parse more".
  std::string lead() {
    const nlohmann::json changes = json()["changes"];
    return changes.empty() ? ""
                           : changes[0]["name"].get<std::string>() + " " + changes[0]["verdict"].get<std::string>();
  }
  std::string gate(double threshold = 0.02) const {
    std::vector<std::string> names;
    for (const Diff::Growth& growth : diff.grown_by(threshold)) names.push_back(growth.label.name);
    return join(names, " ");
  }
  nlohmann::json json() { return nlohmann::json::parse(write_diff_json(diff, {})); }
  nlohmann::json row(std::string_view name) {
    const nlohmann::json rows = json()["rows"];
    for (const nlohmann::json& each : rows) {
      if (each["name"] == name) return each;
    }
    return {};
  }
  std::string table(size_t width = 0) { return write_diff_table(diff, {false, width}); }

  std::mt19937_64 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, so that the test can't fail by chance.
  std::vector<Profile> before;
  std::vector<Profile> after;
  Diff diff;
};

MadeUpProgram steady_program(std::vector<MadeUpProgram::Work> work, size_t ticks = 4000, bool ends = false) {
  return {{{ticks, std::move(work)}}, 1, ends};
}

/// Two callers of one leaf, with their use of a core.
MadeUpProgram two_callers(double parse, double send, const std::string& leaf = "copy") {
  return steady_program({{"main serve parse " + leaf, parse}, {"main serve send " + leaf, send}});
}

}  // namespace

TEST_CASE("more work through a shared leaf is charged to the caller") {
  for (const std::string leaf : {"copy", "helper copy", "lib_memcpy"}) {
    CAPTURE(leaf);
    ComparedRuns busy(two_callers(0.3, 0.7, leaf), two_callers(0.517, 0.483, leaf));
    CHECK(busy.lead() == "parse more");
    CHECK(busy.gate() == "parse");
    CHECK(busy.gate(0.3).empty());
    CHECK(busy.row("parse")["verdict"] == "same");
    CHECK(busy.row("parse")["total"]["verdict"] == "more");
    ComparedRuns sleepy(two_callers(0.1, 0.1, leaf), two_callers(0.25, 0.1, leaf));
    CHECK(sleepy.lead() == "parse more");
    CHECK(sleepy.diff.findings.size() == 1);
    CHECK(sleepy.gate() == "parse");
  }
}

TEST_CASE("a leaf that is slower for all its callers is the cause") {
  const auto program = [](double copy) {
    return steady_program({{"main parse copy", copy}, {"main send copy", copy}, {"main draw", 1 - 2 * copy}});
  };
  ComparedRuns runs(program(0.15), program(0.26));
  CHECK(runs.lead() == "copy more");
  CHECK(runs.gate() == "copy");
}

TEST_CASE("the cause is the deepest own function, and not the library below it") {
  const auto program = [](double sort) {
    return steady_program({{"main serve report sort_rows lib_qsort lib_compare", sort}, {"main serve send", 1 - sort}});
  };
  ComparedRuns runs(program(0.3), program(0.5));
  CHECK(runs.lead() == "sort_rows more");
  CHECK(contains(runs.table(), "mostly in lib_qsort"));
  CHECK(contains(runs.table(), "see sort_rows"));
}

TEST_CASE("a fix that cuts CPU use does not read as more") {
  const auto program = [](double json) { return steady_program({{"main to_json", json}, {"main crc", 0.07}}); };
  ComparedRuns runs(program(0.12), program(0.01));
  CHECK(runs.json()["cpu_per_s"]["verdict"] == "less");
  CHECK(runs.json()["cpu_per_s"]["before"].get<double>() == doctest::Approx(0.19).epsilon(0.02));
  CHECK(runs.lead() == "to_json less");
  CHECK(runs.gate().empty());
  CHECK(runs.table().starts_with("cpu "));
  CHECK(!contains(runs.table(), " more "));
  // Scripts still get the share.
  CHECK(runs.row("crc")["verdict"] == "more");
}

TEST_CASE("a fix passes the gate although its loop then makes more rounds") {
  ComparedRuns runs(two_callers(0.27, 0.055), two_callers(0.01, 0.1));
  CHECK(runs.lead() == "parse less");
  CHECK(runs.gate().empty());
  CHECK(!contains(runs.table(), "takes more"));
}

TEST_CASE("a program that ends is judged by the time of a run") {
  const MadeUpProgram slow = steady_program({{"main parse", 0.6}, {"main send", 0.4}}, 4000, true);
  const MadeUpProgram fast = steady_program({{"main parse", 1.0 / 3}, {"main send", 2.0 / 3}}, 2400, true);
  ComparedRuns fixed(slow, fast);
  CHECK(fixed.lead() == "parse less");
  CHECK(fixed.gate().empty());
  CHECK(ComparedRuns(fast, slow).gate() == "parse");
}

TEST_CASE("a longer run of the same work is no change, and its times are scaled") {
  const std::vector<MadeUpProgram::Work> work{{"main parse", 0.3}, {"main send", 0.2}};
  ComparedRuns runs(steady_program(work, 2000, true), steady_program(work, 6000, true));
  CHECK(!runs.diff.has_any_change());
  const nlohmann::json parse = runs.row("parse");
  CHECK(parse["after_s"].get<double>() == doctest::Approx(18).epsilon(0.1));
  CHECK(parse["after_scaled_s"].get<double>() == doctest::Approx(6).epsilon(0.1));
  CHECK(contains(runs.table(200), "20.0 s, the length before"));
}

TEST_CASE("a program's only function can grow too") {
  ComparedRuns runs(steady_program({{"main watch", 0.1}}), steady_program({{"main watch", 0.25}}));
  CHECK(runs.lead() == "watch more");
}

TEST_CASE("a loaded machine is no change in any function") {
  ComparedRuns runs(two_callers(0.2, 0.2), two_callers(0.4, 0.4));
  CHECK(runs.json()["cpu_per_s"]["verdict"] == "more");
  CHECK(runs.lead().empty());
}

TEST_CASE("phases are named, and compared with each other") {
  const auto program = [](size_t start_up, double sort) {
    return MadeUpProgram{{{start_up, {{"main load_config lib_malloc", 1}}},
                          {2500, {{"main sort_rows lib_malloc", sort}, {"main write_log lib_malloc", 1 - sort}}}}};
  };
  ComparedRuns runs(program(1500, 0.6), program(1200, 0.8));
  CHECK(runs.diff.summaries[0].phase_names == std::vector<std::string>{"load_config", "sort_rows"});
  CHECK(Summary(runs.before[0], {.by = ViewOptions::By::module}).phase_names == runs.diff.summaries[0].phase_names);
  CHECK(runs.row("sort_rows")["total"]["verdict"] == "undecided");
  CHECK(runs.lead() == "sort_rows more");
  CHECK(runs.json()["phases"][1]["before"][0]["from_s"].get<double>() == doctest::Approx(15).epsilon(0.02));
  CHECK(runs.gate() == "sort_rows");
  for (const size_t width : {80, 120}) {
    const std::string table = runs.table(width);
    for (const std::string_view line : split(table, '\n')) CHECK(display_width(line) <= width);
  }

  ComparedRuns without_start_up(program(1500, 0.6), program(0, 0.8));
  CHECK(without_start_up.lead() == "load_config less");
  CHECK(without_start_up.json()["phases"][0]["rows"][0]["name"] == "sort_rows");
  CHECK(without_start_up.gate() == "sort_rows");
  CHECK(without_start_up.diff.lone_phases.at(0).name == "load_config");
}

TEST_CASE("a function that has a phase to itself shows in the length of that phase") {
  const auto program = [](size_t parse, size_t write) {
    return MadeUpProgram{{{parse, {{"main parse", 1}}}, {write, {{"main write", 1}}}}, 1, true};
  };
  ComparedRuns runs(program(400, 600), program(1000, 600));
  CHECK(runs.lead() == "parse more");
  CHECK(runs.gate() == "the phase of parse");
  CHECK(ComparedRuns(program(400, 600), program(800, 1200)).lead().empty());
}

}  // namespace pmp
