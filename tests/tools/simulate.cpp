// Checks the statistics on simulated runs whose truth is known. The runs go through the same code as real ones.
// Usage: simulate [RUNS [TOPIC]], which exits with 1 if a goal is missed; or simulate recording SAMPLES FILE.

#include <algorithm>
#include <cstdio>
#include <map>
#include <random>

#include "base/error.h"
#include "base/output_file.h"
#include "made_up_program.h"
#include "profile/recording_writer.h"
#include "report/diff/diff.h"
#include "report/model/precision.h"
#include "timeline.h"

namespace pmp {
namespace {

constexpr Nanos kSlot = 10 * kMillisecond;
using Random = std::mt19937_64;

/// The function that each tick finds running.
using Trace = std::vector<Id>;

Profile profile_of(Trace trace, Id functions, Id threads = 1) {
  CatalogBuilder builder;
  const Id module = builder.module({"simulated"});
  for (Id i = 0; i < functions; ++i) {
    builder.node(0, builder.location({module, i, false, false, {{builder.function({fmt::format("f{}", i)})}}}));
  }
  for (Id i = 0; i < threads; ++i) builder.thread(1, static_cast<int>(i + 1), "thread");
  Profile profile{"simulation", builder.catalog(), {}, false, static_cast<Nanos>(trace.size()) * kSlot, trace.size()};
  profile.replay = [trace = std::move(trace), threads](const Visitor& visitor) {
    for (uint64_t tick = 0; tick < trace.size(); ++tick) {
      const Nanos time = static_cast<Nanos>(tick) * kSlot + kSlot / 2;
      for (Id thread = 0; thread < threads; ++thread) visitor.sample({tick, time, kSlot, 0, thread, trace[tick] + 1});
    }
  };
  return profile;
}

/// Each function, once drawn, goes on for `burst` ticks on average.
Trace draw(Random& random, const std::vector<double>& shares, size_t ticks, double burst = 1) {
  std::discrete_distribution<Id> function(shares.begin(), shares.end());
  std::bernoulli_distribution changes(1 / burst);
  Trace trace;
  while (trace.size() < ticks) trace.push_back(trace.empty() || changes(random) ? function(random) : trace.back());
  return trace;
}

Estimate first_function(const Profile& profile) {
  const Summary summary(profile, {});
  for (const Row& row : summary.rows) {
    if (row.label.name == "f0") return row.self;
  }
  return summary.estimate({});
}

class Simulation {
 public:
  explicit Simulation(int runs) : runs_(runs) {}

  /// An empty topic stands for all.
  bool run(std::string_view topic) {
    using Part = void (Simulation::*)();
    const std::vector<std::pair<std::string_view, Part>> parts{
        {"coverage", &Simulation::coverage}, {"own-run", &Simulation::run_coverage},
        {"diff", &Simulation::comparisons},  {"diff-trees", &Simulation::comparisons_of_call_trees},
        {"phases", &Simulation::phases},     {"phases", &Simulation::phases_of_call_trees}};
    if (!topic.empty() && std::ranges::none_of(parts, [&](const auto& part) { return part.first == topic; }))
      fail("the topics are coverage, own-run, diff, diff-trees and phases");
    for (const auto& [name, part] : parts) {
      if (topic.empty() || name == topic) (this->*part)();
    }
    return met_;
  }

 private:
  template <typename Trial>
  void goal(std::string_view what, double least, double most, Trial trial, int fewer = 1) {
    double sum = 0;
    const int runs = runs_ / fewer;
    for (int i = 0; i < runs; ++i) sum += static_cast<double>(trial());
    const double mean = sum / runs;
    const bool met = mean >= least && mean <= most;
    met_ &= met;
    fmt::print("  {:62}{:6.1f}%   {} {:g}%{}\n", what, 100 * mean, least > 0 ? "at least" : "at most",
               100 * (least > 0 ? least : most), met ? "" : "   MISSED");
  }

  void covers(std::string_view what, double share, size_t ticks, double burst, Id threads) {
    goal(what, 0.93, 1, [&] {
      const Interval interval =
          first_function(
              profile_of(draw(random_, {share, (1 - share) * 0.7, (1 - share) * 0.3}, ticks, burst), 3, threads))
              .interval;
      return interval.low <= share && share <= interval.high;
    });
  }

  void coverage() {
    fmt::print("95% intervals that cover the true share, of {} runs\n", runs_);
    covers("independent samples: 30% of 1,000", 0.3, 1000, 1, 1);
    covers("long bursts: 30% of 5,000, in bursts of 50 ticks", 0.3, 5000, 50, 1);
    covers("8 threads in lockstep: 30% of 500 ticks", 0.3, 500, 1, 8);
    covers("a 1% share of 1,000", 0.01, 1000, 1, 1);
    covers("50 samples: 30%", 0.3, 50, 1, 1);
    goal("--until-precision 3%: 30%", 0.93, 1, [&] {
      const Trace trace = draw(random_, {0.3, 0.5, 0.2}, 5000);
      PrecisionGoal precision(0.03, {});
      const auto so_far = [&](size_t ticks) {
        return profile_of({trace.begin(), trace.begin() + static_cast<ptrdiff_t>(ticks)}, 3);
      };
      size_t ticks = 1;
      while (ticks < trace.size() && !(precision.is_due(ticks) && precision.is_met(so_far(ticks)))) ++ticks;
      const Interval interval = first_function(so_far(ticks)).interval;
      return interval.low <= 0.3 && 0.3 <= interval.high;
    });
    for (const size_t ticks : {50, 1000}) {
      goal(fmt::format("wider than plain Wilson, on {} independent samples", ticks), 0, 0.15, [&] {
        const Estimate estimate = first_function(profile_of(draw(random_, {0.3, 0.5, 0.2}, ticks), 3));
        return estimate.interval.half_width() / wilson(estimate.share, static_cast<double>(ticks)).half_width() - 1;
      });
    }
  }

  /// With `widest`, the goal is the interval's mean half-width, and not its coverage.
  void covers_run(std::string_view what, size_t slots, const std::function<void(Timeline&)>& fill, double widest = 0) {
    goal(what, widest > 0 ? 0 : 0.93, widest > 0 ? widest : 1, [&] {
      Timeline timeline(slots);
      fill(timeline);
      Profile profile = profile_of(Trace(slots), 3, timeline.threads());
      profile.replay = [samples = timeline.sample(random_, kSlot)](const Visitor& visitor) {
        std::ranges::for_each(samples, visitor.sample);
      };
      const Interval interval = first_function(profile).run_interval;
      const bool covered = interval.low <= timeline.true_share() && timeline.true_share() <= interval.high;
      return widest > 0 ? interval.half_width() : static_cast<double>(covered);
    });
  }

  void run_coverage() {
    fmt::print("95% intervals that cover the true share of their own run, of {} runs\n", runs_);
    const auto lasting = [this](double slots) { return std::exponential_distribution<double>(1 / slots)(random_); };
    const auto mix = [&](double share, double slots, Id other = 1) {
      return [=, this](double /*at*/) {
        return Timeline::Stretch{std::bernoulli_distribution(share)(random_) ? 0 : other, lasting(slots)};
      };
    };
    const auto phased = [&](Timeline& run) {
      run.add_threads(1, [&](double at) { return mix(at < 1500 ? 0 : 0.52, 0.5)(at); });
    };
    covers_run("short calls: 30% of 1,000", 1000, [&](Timeline& run) { run.add_threads(1, mix(0.3, 0.2)); });
    covers_run("two phases: 32% of 4,000", 4000, phased);
    covers_run("the same: the interval's half-width", 4000, phased, 0.015);
    covers_run("8 threads in lockstep: 30% of 500 ticks", 500,
               [&](Timeline& run) { run.add_threads(8, mix(0.3, 0.2)); });
    covers_run("the same, 50 ticks", 50, [&](Timeline& run) { run.add_threads(8, mix(0.3, 0.2)); });
    covers_run("a pool of 16 that wakes in 2% of 1,000 ticks", 1000, [&](Timeline& run) {
      run.add_threads(1, mix(0, 1000));
      run.add_threads(16, mix(0.02, 0.5, Timeline::kIdle));
    });
    covers_run("10 sleepers with reused stacks, and 2 busy threads in step", 500, [&](Timeline& run) {
      for (int i = 0; i < 10; ++i) run.add_threads(1, mix(0.3, 100, 2));
      run.add_threads(2, mix(0.5, 0.2));
    });
    covers_run("a 1% share of 1,000", 1000, [&](Timeline& run) { run.add_threads(1, mix(0.01, 0.2)); });
  }

  /// 300 functions, of which the first has `first`. With `noise`, each run has its own shares.
  std::vector<Profile> side(double first, int runs, double noise) {
    constexpr Id kFunctions = 300;
    std::vector<Profile> profiles;
    for (int run = 0; run < runs; ++run) {
      std::vector<double> shares{first};
      for (Id i = 1; i < kFunctions; ++i) shares.push_back((1 - first) / (i + 1) / 5.2827);
      for (double& share : shares) share *= std::exp(noise * std::normal_distribution<double>()(random_));
      profiles.push_back(profile_of(draw(random_, shares, 5000), kFunctions));
    }
    return profiles;
  }

  void comparisons() {
    constexpr int kFewer = 4;
    fmt::print("Comparisons of 300 functions with 5,000 samples a run, {} times\n", runs_ / kFewer);
    const auto alarms = [&](int runs, double noise) {
      const std::vector<Profile> before = side(0.1, runs, noise);
      return Diff(before, side(0.1, runs, noise), {}, 0.01).has_any_change();
    };
    goal(
        "unchanged code reports any change", 0, 0.05, [&] { return alarms(1, 0); }, kFewer);
    goal(
        "the same, 3 runs a side whose shares vary by a tenth", 0, 0.05, [&] { return alarms(3, 0.1); }, kFewer);
    goal(
        "10% to 7% is found", 0.8, 1,
        [&] {
          const Diff diff(side(0.1, 1, 0), side(0.07, 1, 0), {}, 0.01);
          return std::any_of(diff.lines.begin(), diff.lines.end(), [](const Diff::Line& line) {
            return line.label.name == "f0" && line.difference.verdict == Difference::Verdict::less;
          });
        },
        kFewer);
  }

  /// Four jobs that share their helpers, on `cores` of one core. `parse` does `work` times its usual work.
  static std::vector<MadeUpProgram::Work> jobs(double cores, double work = 1) {
    const std::vector<std::pair<std::string, double>> callers{
        {"serve parse", 0.2 * work}, {"serve reply", 0.4}, {"log", 0.3}, {"log flush", 0.1}};
    const double scale = std::min(cores, 1 / (0.8 + 0.2 * work));
    std::vector<MadeUpProgram::Work> all;
    for (const auto& [caller, share] : callers) {
      for (const std::string_view leaf : {"copy", "copy lib_memcpy", "lib_malloc", "format lib_printf"})
        all.push_back({fmt::format("main {} {}", caller, leaf), share * scale / 4});
    }
    return all;
  }

  /// Whether a comparison of self shares alone, with 4.5% shared out among them, reports a change.
  static bool has_change_in_self(const Diff& diff) {
    std::map<std::string, Contest> by_name;
    for (const Diff::Line& line : diff.lines) {
      if (line.self.before + line.self.after > 0)
        by_name[line.label.name] = {{{0, diff.summaries[0].effective}}, {{0, diff.summaries[1].effective}}};
    }
    for (const size_t run : {0, 1}) {
      for (const Row& row : diff.summaries[run].rows) {
        const auto found = by_name.find(row.label.name);
        if (found == by_name.end()) continue;
        (run == 0 ? found->second.before : found->second.after) = {{row.self.share, row.self.effective}};
      }
    }
    std::vector<Contest> contests;
    contests.reserve(by_name.size());
    for (const auto& [name, contest] : by_name) contests.push_back(contest);
    return std::ranges::any_of(compare(contests, 0.01, ratio(0.045, contests.size())),
                               [](const Difference& difference) { return difference.direction() != 0; });
  }

  void comparisons_of_call_trees() {
    constexpr int kFewer = 2;
    fmt::print("Comparisons of a call tree, in runs of 2,000 ticks, {} times\n", runs_ / kFewer);
    const auto holds = [&](const MadeUpProgram& first, const MadeUpProgram& second, auto test) {
      return [&, test] {
        const std::vector<Profile> before{first.run(random_)};
        const std::vector<Profile> after{second.run(random_)};
        return test(Diff(before, after, {}, 0.01));
      };
    };
    const auto program = [](double cores, double work, size_t start_up, double burst = 1) {
      return MadeUpProgram{
          {{start_up, {{"main load lib_malloc", 1}}}, {2000 - start_up, jobs(cores, work)}}, burst, true};
    };
    const auto is_quiet = [&](std::string_view what, const MadeUpProgram& same) {
      int of_self = 0;
      const auto test = [&of_self](const Diff& diff) {
        of_self += has_change_in_self(diff) ? 1 : 0;
        return diff.has_any_change();
      };
      goal(what, 0, 0.05, holds(same, same, test), kFewer);
      fmt::print("  {:62}{:6.1f}%\n", "  and by self shares alone", 100 * ratio(of_self, runs_ / kFewer));
    };
    is_quiet("unchanged code reports any change: always busy", program(1, 1, 0));
    is_quiet("the same, on a fifth of a core", program(0.2, 1, 0));
    is_quiet("the same, in bursts of 20", program(0.5, 1, 0, 20));
    is_quiet("the same, with two phases", program(1, 1, 700));
    const auto is_found = [&](std::string_view what, double cores, size_t start_up) {
      const auto test = [](const Diff& diff) {
        return !diff.findings.empty() && diff.findings[0].line != nullptr &&
               diff.findings[0].line->label.name == "parse" && !diff.grown_by(0.02).empty();
      };
      goal(what, 0.9, 1, holds(program(cores, 1, start_up), program(cores, 2.5, start_up), test), kFewer);
    };
    is_found("2.5 times the work leads and fails the gate: always busy", 1, 0);
    is_found("the same, on a third of a core", 0.33, 0);
    is_found("the same, in the second of two phases", 1, 700);
  }

  void phases_of_call_trees() {
    for (const double burst : {1, 20}) {
      goal(fmt::format("a steady call tree is called phased, with bursts of {}", burst), 0, 0.05, [&] {
        return !Summary(MadeUpProgram{{{2000, jobs(1)}}, burst}.run(random_), {}).changes.empty();
      });
    }
    goal("a change of caller above the same leaves is found and named", 0.95, 1, [&] {
      const Profile profile = MadeUpProgram{{{750, jobs(1, 8)}, {1250, jobs(1, 0)}}}.run(random_);
      const Summary summary(profile, {});
      return summary.changes.size() == 1 && summary.phase_names[0] == "parse" &&
             std::abs(summary.changes[0] - 750 * MadeUpProgram::kTick) < profile.duration / 20;
    });
  }

  void phases() {
    fmt::print("Phases, in runs of 2,000 ticks\n");
    for (const double burst : {1, 20}) {
      goal(fmt::format("a steady workload is called phased, with bursts of {}", burst), 0, 0.05, [&] {
        return !Summary(profile_of(draw(random_, {0.6, 0.3, 0.1}, 2000, burst), 3), {}).changes.empty();
      });
    }
    goal("a change from 60% to 20% is placed within 5% of the run", 0.95, 1, [&] {
      const size_t at = std::uniform_int_distribution<size_t>(300, 1700)(random_);
      Trace trace = draw(random_, {0.6, 0.3, 0.1}, at);
      for (const Id function : draw(random_, {0.2, 0.3, 0.5}, 2000 - at)) trace.push_back(function);
      const Profile profile = profile_of(trace, 3);
      const std::vector<Nanos> changes = Summary(profile, {}).changes;
      return changes.size() == 1 && std::abs(changes[0] - static_cast<Nanos>(at) * kSlot) < profile.duration / 20;
    });
  }

  int runs_;
  Random random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, so that the test can't fail by chance.
  bool met_ = true;
};

void write_large_recording(uint64_t samples, const std::string& path) {
  constexpr Id kFunctions = 300;
  constexpr size_t kStacks = 20'000;
  Profile profile = profile_of({}, kFunctions);
  Random random(samples);
  std::vector<Id> stacks;
  std::vector<double> shares;
  while (stacks.size() < kStacks) {
    Id node = 0;
    for (int depth = 0; depth < 20; ++depth) {
      profile.catalog.nodes.push_back({node, static_cast<Id>(random() % kFunctions)});
      node = static_cast<Id>(profile.catalog.nodes.size() - 1);
    }
    stacks.push_back(node);
    shares.push_back(1 / static_cast<double>(stacks.size()));
  }
  profile.replay = [&](const Visitor& visitor) {
    std::discrete_distribution<size_t> pick(shares.begin(), shares.end());
    for (uint64_t tick = 0; tick < samples; ++tick) {
      const Nanos time = static_cast<Nanos>(tick) * kSlot + static_cast<Nanos>(random() % kSlot);
      const Nanos hold = 20 * kMicrosecond + static_cast<Nanos>(random() % 10'000);
      visitor.sample({tick, time, kSlot, hold, 0, stacks[pick(random)]});
      visitor.stop({time, hold, 0});
    }
  };
  OutputFile file(path);
  write_recording(profile, [&](ByteView bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace
}  // namespace pmp

int main(int argc, char** argv) {
  try {
    if (argc != 4) return pmp::Simulation(argc > 1 ? std::stoi(argv[1]) : 8000).run(argc > 2 ? argv[2] : "") ? 0 : 1;
    pmp::write_large_recording(std::stoull(argv[2]), argv[3]);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
