#include "pmp/demo/lessons.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "base/units.h"
#include "pmp/demo/flame_lesson.h"
#include "pmp/demo/lock_lesson.h"
#include "report/diff/diff_formats.h"

namespace pmp {
namespace {

using Script = Subject::Script;

void show_backtrace(const Survey& survey, size_t number) {
  const Catalog& catalog = survey.profile.catalog;
  const Sample& sample = survey.samples.at(number);
  std::vector<std::string> names;
  for (const Id location : catalog.locations_of(sample.stack)) {
    names.emplace(names.begin(),
                  plain_name(catalog.functions[catalog.locations[location].frames.back().function].name));
  }
  Classroom::show(fmt::format("{:>7}  {}", format_duration(sample.time), join(names, " ← ")));
}

void teach_basics(Classroom& room) {
  constexpr size_t kFew = 5;
  room.say(
      "A program runs three tasks in a loop. Which is the slow one? pmp stops it at random moments, notes which calls "
      "are under way, and lets it go on.");
  const Subject subject(Script::control_loop);
  const Survey survey = room.survey(subject, {.samples = 3000, .equal_weights = true});
  room.say("The first five backtraces, from the running function out to its callers:");
  for (size_t number = 0; number < kFew; ++number) show_backtrace(survey, number);
  Classroom::gap();
  room.pause();
  room.say(
      "A function that takes more of the time is caught more often, so its share of the samples estimates its share of "
      "the time. "
      "This program also times itself, which gives the truth. On the scale, ═ is the interval and │ the truth; ! marks "
      "a miss.");
  size_t covering = 0;
  size_t intervals = 0;
  std::vector<double> widths;
  for (const size_t count : {kFew, size_t{30}, size_t{300}, size_t{3000}}) {
    const Summary summary = survey.part(0, count);
    room.heading(fmt::format("After {}", plural(summary.samples, "sample")));
    Classroom::estimates_head();
    covering += room.estimates(subject, summary, survey.notes);
    intervals += subject.tasks().size();
    widths.push_back(estimate_of(summary, subject.tasks()[0]).run_interval.half_width() * 100);
    room.pause();
  }
  room.say(fmt::format(
      "{} of these {} intervals have the truth in them; in the long run 19 of 20 do. A hundred times the samples took "
      "{}'s from ±{:.0f} points to ±{:.1f}: precision grows with the square root. Stops: {}.",
      covering, intervals, subject.tasks()[0], widths[1], widths[3],
      describe_holds(survey.whole().tally, survey.whole().tally.holds)));
}

void teach_few_samples(Classroom& room) {
  constexpr size_t kRuns = 10;
  constexpr size_t kEach = 30;
  constexpr size_t kRare = 2;
  const Subject subject(Script::rare_task);
  const std::string_view task = subject.tasks()[kRare];
  room.say(fmt::format("How much does {} cost? Ten people each take {} samples of the same program.", task, kEach));
  const Survey survey = room.survey(subject, {.samples = 2000, .equal_weights = true});
  const double truth = survey.notes.share(kRare, false);
  size_t unseen = 0;
  double highest = 0;
  Classroom::estimates_head();
  for (size_t run = 0; run < kRuns; ++run) {
    const Estimate estimate = estimate_of(survey.part(run * kEach, (run + 1) * kEach), task);
    room.estimate_line(fmt::format("person {}", run + 1), estimate, truth);
    unseen += estimate.count == 0 ? 1 : 0;
    highest = std::max(highest, estimate.share);
  }
  Classroom::gap();
  room.pause();
  room.say(fmt::format(
      "{} of them never saw it, and the highest guess is {}. The intervals say that none of them knows. With {}:",
      unseen, format_percent(highest), plural(survey.samples.size(), "sample")));
  room.estimate_line(task, estimate_of(survey.whole(), task), truth);
  Classroom::gap();
  room.say("A small share needs many samples. pmp plan --share 3% --within 0.5% says how many.");
}

void teach_fixed_rate(Classroom& room) {
  constexpr uint64_t kSamples = 150;
  room.say(
      "A job takes the first millisecond of every ten. A profiler that ticks exactly 100 times a second always arrives "
      "at the same point of that cycle. The job's share:");
  const Subject subject(Script::periodic_job);
  const auto try_ticks = [&](std::string_view label, std::optional<Nanos> phase) {
    const Survey survey = room.survey(subject, {.rate = 100, .samples = kSamples, .fixed_phase = phase});
    room.estimate_line(label, estimate_of(survey.whole(), subject.tasks()[0]), survey.notes.share(0, false));
  };
  Classroom::estimates_head();
  try_ticks("fixed, at 0.2 ms", 200 * kMicrosecond);
  try_ticks("fixed, at 5 ms", 5 * kMillisecond);
  Classroom::gap();
  room.pause();
  room.say(
      "The answer depends on when the profiler happened to start, and more samples would not change it. An interval "
      "covers chance, not bias. "
      "pmp puts each tick at a random place in its 10 ms:");
  try_ticks("at random", std::nullopt);
  Classroom::gap();
}

void teach_start_up(Classroom& room) {
  room.say(
      "A program loads its settings and then gets to work. First a quick look, of just the beginning, beside the truth "
      "for the whole run:");
  const Subject subject(Script::slow_start);
  const Survey survey = room.survey(subject, {.rate = 500, .samples = 2000});
  Classroom::estimates_head();
  room.estimates(subject, survey.part(0, 100), survey.notes);
  room.pause();
  room.say("The intervals are narrow, and they describe only the time that was sampled. The whole run:");
  const Report report(survey.profile, {});
  room.estimates(subject, report.summary, survey.notes);
  const Summary& whole = report.summary;
  if (!whole.changes.empty()) {
    room.say(fmt::format(
        "These are right for this run, but a longer run would give {0} a smaller share. pmp sees that, and reports "
        "phases: {0} until {1}, and then {2}.",
        plain_name(whole.phase_names[0]), format_duration(whole.changes[0]), plain_name(whole.phase_names[1])));
  }
  room.say("--delay skips the start, and --from and --to choose a part afterwards.");
}

void teach_cpu_and_wall(Classroom& room) {
  const Subject subject(Script::mostly_waiting);
  room.say(
      "A program computes a little, and then waits for a sensor. --mode cpu, the default, asks what keeps the "
      "processor busy:");
  Classroom::estimates_head();
  const Survey on_cpu = room.survey(subject, {.samples = 400});
  room.estimates(subject, on_cpu.whole(), on_cpu.notes);
  room.pause();
  room.say("--mode wall asks where the time on the clock goes:");
  const Survey on_clock = room.survey(subject, {.rate = 300, .samples = 600, .wall = true});
  room.estimates(subject, on_clock.whole(), on_clock.notes);
  room.say(fmt::format("Making {} twice as fast would save {} of the CPU time, and {} of the time that the user waits.",
                       subject.tasks()[0], format_percent(on_cpu.notes.share(0, false) / 2),
                       format_percent(on_clock.notes.share(0, true) / 2)));
}

void teach_cost_of_stops(Classroom& room) {
  constexpr Nanos kEach = 1500 * kMillisecond;
  room.say(fmt::format(
      "A loop polls its inputs, and counts each round that takes over {} as late. Every sample stops it. For {} each:",
      format_duration(Subject::kDeadline), format_duration(kEach)));
  const Subject subject(Script::deadline_loop);
  const auto line = [](std::string_view label, const Subject::Notes& notes, std::string_view tally) {
    Classroom::show(fmt::format("{:12}{:>12}{:>11}   {}", label, with_commas(static_cast<uint64_t>(notes.late_rounds)),
                                format_percent(ratio(notes.late_time, kEach)), tally));
  };
  Classroom::show(fmt::format("{:12}{:>12}{:>11}   {}", "", "late rounds", "time lost", "pmp's own tally"));
  const Subject::Notes before = subject.notes();
  std::this_thread::sleep_for(std::chrono::nanoseconds(kEach));
  line("no profiler", subject.notes().since(before), "-");
  for (const double rate : {99.0, 1000.0, 5000.0}) {
    const Survey survey = room.survey(subject, {.rate = rate, .duration = kEach});
    const Histogram holds = survey.whole().tally.holds;
    line(format_rate(rate), survey.notes,
         fmt::format("{}, {} of the run", plural(holds.count(), "stop"), format_percent(ratio(holds.total(), kEach))));
  }
  Classroom::gap();
  room.say(
      "The first row is what the machine does by itself. A higher rate buys precision with the target's time, so every "
      "report has this tally. "
      "--max-overhead and --max-hold set limits.");
}

void teach_false_regression(Classroom& room) {
  room.say("The same program is profiled twice, with no change in between. Its eight stages do equal work.");
  const Subject subject(Script::equal_stages);
  const std::vector<Profile> before{room.survey(subject, {.rate = 300, .samples = 200, .equal_weights = true}).profile};
  const std::vector<Profile> after{room.survey(subject, {.rate = 300, .samples = 200, .equal_weights = true}).profile};
  const Diff diff(before, after, {}, 0.01);
  std::vector<Diff::Line> lines;
  std::copy_if(diff.lines.begin(), diff.lines.end(), std::back_inserter(lines), [&](const Diff::Line& line) {
    return std::count(subject.tasks().begin(), subject.tasks().end(), plain_name(line.label.name)) > 0;
  });
  const auto growth = [](const Diff::Line& line) { return ratio(line.change(), line.difference.before); };
  std::sort(lines.begin(), lines.end(),
            [&](const Diff::Line& a, const Diff::Line& b) { return growth(a) > growth(b); });
  Classroom::show(fmt::format("{:14}{:>7}{:>8}{:>8}", "", "before", "after", "change"));
  for (const Diff::Line& line : lines) {
    Classroom::show(fmt::format("{:14}{:>7}{:>8}{:>+7.0f}%", plain_name(line.label.name),
                                format_percent(line.difference.before), format_percent(line.difference.after),
                                growth(line) * 100));
  }
  Classroom::gap();
  room.say(fmt::format("Has {} become {:.0f}% slower? Among eight noisy numbers, one is bound to be the highest.",
                       plain_name(lines.at(0).label.name), growth(lines[0]) * 100));
  room.pause();
  room.say("pmp diff gives each difference an interval, in points, that allows for the number of rows:");
  for (const Diff::Line& line : lines) {
    Classroom::show(fmt::format("{:14}{:>+7.1f} to {:>+5.1f}   {}", plain_name(line.label.name),
                                line.difference.interval.low * 100, line.difference.interval.high * 100,
                                name_of(line.difference.verdict)));
  }
  Classroom::gap();
  room.say(
      fmt::format("A change is real only if its interval leaves out 0. Runs this short can miss up to {:.0f} points.",
                  diff.detectable * 100));
}

constexpr std::array kLessons{
    Lesson{"basics", "Why sampling works", teach_basics},
    Lesson{"flame-graph", "Self, total, and how to read a flame graph", teach_flame_graph},
    Lesson{"few-samples", "Too few samples", teach_few_samples},
    Lesson{"fixed-rate", "A fixed rate locks onto a periodic job", teach_fixed_rate},
    Lesson{"start-up", "Sampling only the start-up", teach_start_up},
    Lesson{"cpu-wall", "CPU time against wall time", teach_cpu_and_wall},
    Lesson{"locks", "Who holds the lock", teach_locks},
    Lesson{"stops", "What stops cost a loop with deadlines", teach_cost_of_stops},
    Lesson{"regression", "A false regression between two identical runs", teach_false_regression},
};

}  // namespace

std::span<const Lesson> all_lessons() { return kLessons; }

}  // namespace pmp
