#include "report/checks/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.h"
#include "report/model/remark_text.h"
#include "report/model/truncation.h"

namespace pmp {
namespace {

// Where a warning begins.
constexpr double kLeastSeenShare = 0.5;  ///< Of the CPU time that the target used.
constexpr double kLeastBusyShare = 0.2;
constexpr double kMostRareShare = 0.01;  ///< Of the rows that have too few samples, together.
constexpr double kMostNamelessShare = 0.05;
constexpr double kMostTruncatedShare = 0.01;
constexpr double kMostSyscallShare = 0.1;
constexpr double kMostHeldShare = 0.12;  ///< A little above what --max-overhead allows by default.
constexpr double kLeastRateShare = 0.9;
constexpr uint64_t kManyShortLived = 5;
/// In a shorter run, chance alone can make the target look idle or the rate low.
constexpr uint64_t kEnoughTicks = 20;
/// Samples that are worth this many times fewer are called correlated.
constexpr double kCorrelated = 3;

/// For ±5 points around any share.
double samples_for_rough_shares() { return samples_needed(0.5, 0.05); }

const Catalog::Location& leaf_of(const Summary& summary, const StackTotal& stack) {
  const Catalog& catalog = summary.profile.catalog;
  return catalog.locations[catalog.nodes[stack.stack].location];
}

class Checks {
 public:
  explicit Checks(const Summary& summary) : summary_(summary), facts_(summary.profile.facts) {}

  std::vector<Warning> run() {
    check_recording();
    if (!summary_.profile.is_ordered()) {
      check_import();
      check_harm();
      return std::move(warnings_);
    }
    check_activity();
    check_sample_count();
    check_correlation();
    check_names();
    check_stacks();
    check_bias();
    check_burden();
    check_harm();
    return std::move(warnings_);
  }

 private:
  template <typename... Args>
  void warn(std::string code, fmt::format_string<Args...> format, Args&&... args) {
    warnings_.push_back({std::move(code), fmt::format(format, std::forward<Args>(args)...)});
  }

  /// How much longer the run would have to be to have `wanted` effective samples.
  std::string time_to_reach(double wanted) const {
    const double seconds = to_seconds(summary_.duration) * (wanted / summary_.effective - 1);
    return format_seconds(std::max(std::ceil(seconds), 1.0));
  }

  /// The run consists of a few long stretches that differ, whether or not they have edges that make them phases. Its
  /// effective samples then count the stretches, and need not grow with its length.
  bool is_unsteady() const {
    constexpr double kFewStretches = 10;
    const double apart_in_time = std::min(summary_.independent, static_cast<double>(summary_.sampled_ticks));
    return !summary_.changes.empty() || summary_.effective < std::min(kFewStretches, apart_in_time / kCorrelated);
  }

  /// What to do for `goal`, which takes `wanted` effective samples.
  std::string advice_for(std::string_view goal, double wanted) const {
    if (!is_unsteady()) return fmt::format("To know {}, sample for {} more.", goal, time_to_reach(wanted));
    return "The program changes over the run, so more time may not help: raise --rate, and choose a steady part with "
           "--from and --to.";
  }

  void check_recording() {
    if (summary_.profile.cut_short) {
      warn("incomplete-recording",
           "The recording ends early, after {}: pmp was killed, the disk was full, or the file is damaged. "
           "This report has all that is whole; record again for the rest.",
           format_duration(summary_.profile.duration));
    }
    for (const std::string& reason : facts_.list(fact::kMixed)) warn("mixed-workloads", "{}", reason);
    if (const std::optional<std::string> range = differing_frequencies(facts_)) {
      warn("cpu-frequency",
           "The CPU ran at {}, so equal times are not equal work. Set the performance governor, and "
           "check the cooling.",
           *range);
    }
  }

  /// The other checks need times, or advise on what only pmp's own runs can change.
  void check_import() {
    if (summary_.profile.has_weights()) {
      warn("imported",
           "These numbers are taken as weights, since {}. Weights don't say how many samples there were, so there are "
           "no intervals. If they are numbers of samples, give --counts samples.",
           facts_.text(fact::kWeights));
    } else {
      warn("imported",
           "Imported counts have no order in time, so the intervals assume that each is one independent sample. They "
           "are too narrow if the work came in bursts or threads ran in step. If the counts are weights, give --counts "
           "weights.");
    }
    for (const std::string& note : facts_.list(fact::kImportNotes))
      warn("skipped-lines", "In the imported file, {}. Begin such lines with #, or remove them.", note);
    if (summary_.samples < kFewestForReport && !summary_.profile.has_weights()) {
      warn("few-samples", "Only {}, so shares are rough. To know each within ±5 points, collect {}.",
           plural(summary_.samples, "sample"), std::ceil(samples_for_rough_shares()));
    }
  }

  bool is_stuck() const {
    constexpr uint64_t kEnough = 100;
    if (summary_.samples < kEnough) return false;
    std::map<Id, std::set<Id>> places;
    for (const StackTotal& stack : summary_.stacks) {
      if (stack.running && leaf_of(summary_, stack).at_syscall) return false;
      places[stack.thread].insert(stack.stack);
    }
    const bool never_woke = summary_.samples - summary_.reused <= 3 * places.size();
    return (never_woke || summary_.blocked_weight == 0) &&
           std::all_of(places.begin(), places.end(), [](const auto& thread) { return thread.second.size() == 1; });
  }

  void check_activity() {
    if (summary_.ticks < kEnoughTicks) return;
    const bool chosen = !summary_.view.options().threads.empty() || facts_.has(fact::kThreadChoice);
    const bool all = summary_.duration == summary_.profile.duration && summary_.view.options().threads.empty();
    const Nanos used = all ? facts_.number(fact::kCpuTime) : 0;
    const double seen = summary_.weight - summary_.blocked_weight;
    // Not by chance: that time should have had some dozens of samples.
    if (seen < kLeastSeenShare * static_cast<double>(used) &&
        ratio(used, summary_.duration) * static_cast<double>(summary_.ticks) > 30) {
      const bool remote = summary_.profile.is_remote();
      return warn(
          "unseen-time",
          "The target used {} of CPU time, but was seen running for only {}: its bursts end before {} gets to look. {}",
          format_duration(used), format_duration(static_cast<Nanos>(seen)), remote ? "gdbserver" : "pmp",
          remote ? "Start gdbserver under chrt -f 1." : "Run pmp as root, or under chrt -f 1.");
    }
    const double busy = ratio(std::max(summary_.weight, static_cast<double>(used)), summary_.duration);
    if (!summary_.profile.is_wall() && busy < kLeastBusyShare) {
      warn("mostly-blocked", "{} on a CPU for only {} of the time. To see where it waits, use --mode wall.",
           chosen ? "The chosen threads were" : "The target was", format_percent(busy));
    }
    if (summary_.samples == 0) {
      warn("no-progress", "{} in {}. If it should be working, it is stopped or stuck: pmp dump shows where.",
           chosen ? "No thread of that name or id ran" : "No thread was seen running",
           format_duration(summary_.duration));
    } else if (is_stuck()) {
      warn("no-progress",
           "Each thread was at the same instruction in all its samples. If the target should be working, it is "
           "stuck: pmp dump shows where.");
    }
  }

  void check_sample_count() {
    if (summary_.samples == 0 && summary_.profile.facts.has(fact::kEnding)) {
      return warn("few-samples",
                  "There are no samples: the target {} before one was taken. Give it more work, or raise --rate.",
                  summary_.profile.facts.text(fact::kEnding));
    }
    if (summary_.samples == 0) {
      return warn("few-samples",
                  "There are no samples. Sample for longer or at a higher --rate, while the target is busy.");
    }
    if (summary_.samples < kFewestForRanking) {
      return warn("few-samples", "Only {}, too few to rank anything. {}", plural(summary_.samples, "sample"),
                  advice_for("each share within ±5 points", samples_for_rough_shares()));
    }
    uint64_t rare = 0;
    double rare_share = 0;
    double top = 0;
    for (const Row& row : summary_.rows) {
      if (row.self.count == 0 || row.self.count >= kFewestForShare) continue;
      ++rare;
      rare_share += row.self.share;
      top = std::max(top, row.self.share);
    }
    if (rare_share >= kMostRareShare) {
      const std::string goal = fmt::format("a {:.2g}% share within ±{}", top * 100, format_points(top / 3, 1));
      warn("few-samples", "{} {} under {} samples. {}",
           plural(rare, summary_.view.options().by == ViewOptions::By::function ? "function" : "row"),
           rare == 1 ? "has" : "have", kFewestForShare, advice_for(goal, samples_needed(top, top / 3)));
    } else if (summary_.samples < kFewestForReport) {
      warn("few-samples", "Only {}, so shares are rough. {}", plural(summary_.samples, "sample"),
           advice_for("each within ±5 points", samples_for_rough_shares()));
    }
  }

  void check_correlation() {
    const bool correlated = summary_.effective < summary_.independent / kCorrelated;
    const std::string worth = fmt::format("{} are worth {}", with_commas(summary_.samples),
                                          plural(std::llround(summary_.effective), "independent one"));
    if (!summary_.changes.empty()) {
      std::vector<std::string> times;
      for (const Nanos change : summary_.changes) times.push_back(format_duration(change));
      return warn("phases",
                  "The run changes what it does at {}, so these shares are a blend{}. See each phase with --phases, or "
                  "choose one with --from and --to.",
                  join(times, ", "),
                  correlated ? ", and as a guide to other runs its samples count for little: " + worth : "");
    }
    if (!correlated || summary_.samples < kFewestForReport) return;
    // Intervals shrink with the square root.
    const std::string cure =
        is_unsteady()
            ? "the program changes over the run, so see its parts with --window, or choose one with --from "
              "and --to. If the changes repeat, sample many of their cycles"
            : fmt::format("to halve the intervals, sample for {} more", time_to_reach(4 * summary_.effective));
    warn("correlated",
         "Samples resemble their neighbours: {}, and the intervals allow for that. A higher rate won't help; {}.",
         worth, cure);
  }

  void check_names() {
    const Catalog& catalog = summary_.profile.catalog;
    std::map<std::string, double> nameless;
    for (const StackTotal& stack : summary_.stacks) {
      const Catalog::Function& function = catalog.functions[leaf_of(summary_, stack).frames[0].function];
      if (!function.named) nameless[catalog.module_name(function.module)] += stack.weight;
    }
    nameless.erase("[vdso]");  // No user has its symbols.
    const auto worst = std::ranges::max_element(nameless, {}, &decltype(nameless)::value_type::second);
    if (worst != nameless.end() && worst->second > kMostNamelessShare * summary_.weight) {
      const auto& [module, weight] = *worst;
      warn("unknown-frames", "{} of the time is in functions of {} that have no name. {}",
           format_percent(weight / summary_.weight), module,
           module.starts_with('[')
               ? "Have the program write /tmp/perf-PID.map for its generated code."
               : "Give an unstripped copy with --exe or --sysroot, or debug files with --debug-dir or --debuginfod; "
                 "pmp report takes them too.");
    }
    for (const std::string& line : describe_remarks(facts_, fact::kMismatched)) {
      warn("build-mismatch", "{}, and was not used. Give the files of the build that runs.", line);
    }
    for (const std::string& path : facts_.list(fact::kDamaged)) {
      warn("damaged-file", "{} is truncated or corrupt, so names and lines may be missing. Copy or build it again.",
           path);
    }
  }

  void check_stacks() {
    const double share = ratio(summary_.samples - summary_.complete, summary_.samples);
    const auto sampled_by = [&](StopMethod method) { return facts_.is(fact::kStopMethod, method); };
    // Without a halt there is only the pc, and the profile is flat by choice.
    if (share <= kMostTruncatedShare || sampled_by(StopMethod::no_halt)) return;
    const auto [end, module] = main_truncation(summary_);
    std::string cure = fmt::format(
        "Give debug files for {} with --debug-dir, or build it with -g or -fasynchronous-unwind-tables.", module);
    if (module.starts_with('[')) cure = "Generated code needs frame pointers.";
    if (end == StackEnd::too_deep) cure = "Their innermost frames are right.";
    if (end == StackEnd::no_register)
      cure = "A stop would have broken those sleeps; building without frame pointers helps.";
    if (end == StackEnd::short_copy) {
      cure = facts_.has(fact::kMissedGuesses) ? "The batch has to guess the stack's depth; --stop thread does not."
                                              : "pmp copies at most 4 MiB of a stack.";
    }
    if ((sampled_by(StopMethod::halt) || sampled_by(StopMethod::halt_and_batch)) &&
        (end == StackEnd::short_copy || end == StackEnd::no_register))
      cure = "See the notes on the stub; --ram START:SIZE names RAM that the ELF file does not.";
    warn("truncated-stacks", "{} of the stacks are truncated ({}), so their callers' totals are too low. {}",
         format_percent(share), truncation_reason(summary_), cure);
  }

  void check_bias() {
    double at_syscalls = 0;
    for (const StackTotal& stack : summary_.stacks) {
      if (stack.running && leaf_of(summary_, stack).at_syscall) at_syscalls += stack.weight_from_afar;
    }
    const double share = ratio(at_syscalls, summary_.weight - summary_.blocked_weight);
    if (share > kMostSyscallShare && summary_.samples >= kFewestForRanking) {
      warn("syscall-bias",
           "{} of the running time is at system calls, and stops that come from another CPU overstate those, up to "
           "twofold. Pin the program and {} with taskset.",
           format_percent(share),
           facts_.is(fact::kKind, TargetKind::local) ? "pmp to the same CPU"
                                                     : "gdbserver to the CPU that takes the link's interrupts");
    }
    if (facts_.count(fact::kShortLived) >= kManyShortLived) {
      warn("short-lived-threads",
           "{} ended within ten ticks, and shorter ones may never have been seen, so their share may be too low. "
           "Use a higher --rate.",
           plural(facts_.count(fact::kShortLived), "thread"));
    }
    if (facts_.has(fact::kUnwatched)) {
      warn("too-many-threads",
           "{} beyond the first 300 were not sampled, as gdbserver has too few file descriptors. Run pmp attach on "
           "the target instead.",
           plural(facts_.count(fact::kUnwatched), "thread"));
    }
  }

  void check_burden() {
    const double held = summary_.tally.held_share(summary_.duration);
    if (held > kMostHeldShare && summary_.tally.by_cause[static_cast<size_t>(StopCause::sample)] >= kFewestForShare) {
      warn("intrusive",
           "The target was held for {} of the run, which can change what it does. Lower --rate or --max-overhead.",
           format_percent(held));
    }
    const double asked = summary_.profile.asked_rate();
    if (summary_.achieved_rate() < kLeastRateShare * asked && to_seconds(summary_.duration) * asked >= kEnoughTicks) {
      const bool by_budget = facts_.count(fact::kBudgetTicks) * 2 > summary_.profile.ticks;
      warn("rate-not-reached", "The rate was {} and not {}, {}. Shares are not skewed by that; for more samples, {}.",
           format_rate(summary_.achieved_rate()), format_rate(asked),
           by_budget ? "to keep the held share within --max-overhead" : "as each tick takes too long",
           by_budget ? "raise --max-overhead or sample for longer" : "sample for longer");
    }
    const bool remote = summary_.profile.is_remote();
    if (facts_.has(fact::kRealTime)) {
      const char* cure = remote ? "Start gdbserver under chrt -f with a higher priority, or they can starve it. " : "";
      if (facts_.has(fact::kOutranked))
        cure = "They outrank pmp, and can starve it: run it as root, or under chrt -f with a higher priority. ";
      warn("real-time",
           "Real-time threads: {}. {}Deadlines and watchdogs run on during a stop; --max-hold sets a limit.",
           join(facts_.list(fact::kRealTime), ", "), cure);
    }
  }

  void check_harm() {
    for (const std::string& risk : describe_remarks(facts_, fact::kRisks)) warn("intrusive", "{}", risk);
    if (facts_.has(fact::kInterrupted)) {
      warn("intrusive", "Stops made {} fail with EINTR. {}", plural(facts_.count(fact::kInterrupted), "system call"),
           facts_.is(fact::kStopMethod, StopMethod::batch)
               ? "Use --stop thread, which leaves sleepers alone."
               : "If the program does not retry them, leave such threads out with --thread.");
    }
    if (facts_.has(fact::kShortWrites)) {
      warn("intrusive",
           "Stops cut {} short. If the program does not write the rest, leave that thread out with --thread.",
           plural(facts_.count(fact::kShortWrites), "blocking write"));
    }
    if (facts_.has(fact::kUnstoppable)) {
      warn("unstoppable-thread",
           "A thread did not stop in time, as in an uninterruptible sleep. The others were sampled; --mode wall "
           "shows where it waits.");
    }
  }

  const Summary& summary_;
  const Facts& facts_;
  std::vector<Warning> warnings_;
};

}  // namespace

std::vector<Warning> warnings_for(const Summary& summary) { return Checks(summary).run(); }

std::optional<std::string> differing_frequencies(const Facts& facts) {
  constexpr double kWorthTelling = 1.1;
  const int64_t low = facts.number(fact::kLowestKilohertz);
  const int64_t high = facts.number(fact::kHighestKilohertz);
  if (low <= 0 || ratio(high, low) <= kWorthTelling) return std::nullopt;
  return fmt::format("between {} MHz and {} MHz", low / 1000, high / 1000);
}

}  // namespace pmp
