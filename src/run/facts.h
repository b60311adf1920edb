#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace pmp {

/// What is known about a run apart from its samples. The keys are part of the recording format: see
/// docs/recording.md.
namespace fact {
// What was asked for.
constexpr std::string_view kMode = "mode";
constexpr std::string_view kRateMillihertz = "rate-mhz";
constexpr std::string_view kMaxOverheadPpm = "max-overhead-ppm";
constexpr std::string_view kNote = "note";
constexpr std::string_view kSeed = "seed";
constexpr std::string_view kThreadChoice = "threads";
// The target.
constexpr std::string_view kKind = "kind";
constexpr std::string_view kArch = "arch";
constexpr std::string_view kProgram = "program";
constexpr std::string_view kPid = "pid";
constexpr std::string_view kAddress = "address";
constexpr std::string_view kStopMethod = "stop-method";
constexpr std::string_view kStopReason = "stop-reason";
constexpr std::string_view kStubStays = "stub-stays";
constexpr std::string_view kRealTime = "real-time";
constexpr std::string_view kOutranked = "outranked-by-priority";
constexpr std::string_view kLowestKilohertz = "cpu-khz-min";
constexpr std::string_view kHighestKilohertz = "cpu-khz-max";
constexpr std::string_view kStub = "stub";
constexpr std::string_view kRoundTrip = "round-trip-ns";
constexpr std::string_view kStubNotes = "stub-notes";
constexpr std::string_view kRisks = "risks";
// How it went.
constexpr std::string_view kLinkBytes = "link-bytes";
constexpr std::string_view kStartedAt = "started-unix-s";
constexpr std::string_view kDuration = "duration-ns";
constexpr std::string_view kTicks = "ticks";
constexpr std::string_view kBudgetTicks = "ticks-slowed-by-budget";
constexpr std::string_view kCpuTime = "cpu-ns";
constexpr std::string_view kLost = "lost";
constexpr std::string_view kShortLived = "short-lived-threads";
constexpr std::string_view kUnwatched = "unwatched-threads";
constexpr std::string_view kMended = "calls-mended";
constexpr std::string_view kInterrupted = "calls-interrupted";
constexpr std::string_view kInterruptedAtEnds = "calls-interrupted-at-ends";
constexpr std::string_view kShortWrites = "writes-cut-short";
constexpr std::string_view kMissedGuesses = "stack-guesses-missed";
constexpr std::string_view kUnstoppable = "unstoppable";
constexpr std::string_view kGaps = "gaps";
constexpr std::string_view kGapTime = "gap-ns";
constexpr std::string_view kPausedTime = "paused-ns";
constexpr std::string_view kMismatched = "mismatched-files";
constexpr std::string_view kDamaged = "damaged-files";
constexpr std::string_view kWithoutSymbols = "files-without-symbols";
constexpr std::string_view kWithoutTables = "files-without-unwind-tables";
constexpr std::string_view kEnding = "ending";
constexpr std::string_view kExitStatus = "exit-status";
constexpr std::string_view kFailure = "failure";
// Of a merged recording.
constexpr std::string_view kRuns = "runs";
constexpr std::string_view kHasRemoteRuns = "has-remote-runs";
constexpr std::string_view kMixed = "mixed-workloads";
}  // namespace fact

/// Values are text. A number is in decimal, and a list has one item a line.
class Facts {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  const Map& all() const { return values_; }
  bool has(std::string_view key) const { return values_.contains(key); }
  std::string text(std::string_view key) const { return has(key) ? values_.find(key)->second : ""; }
  int64_t number(std::string_view key) const { return parse_integer<int64_t>(text(key)).value_or(0); }
  /// A number that can't be negative.
  uint64_t count(std::string_view key) const { return parse_integer<uint64_t>(text(key)).value_or(0); }
  std::vector<std::string> list(std::string_view key) const;

  void set(std::string_view key, std::string_view value) { values_[std::string(key)] = value; }
  void set(std::string_view key, int64_t value) { set(key, std::to_string(value)); }
  /// Stops at the largest or smallest number, as a file may give any.
  void add(std::string_view key, int64_t amount = 1);
  /// Adds to a list, unless the item is there or the list is long.
  void include(std::string_view key, std::string_view item);
  /// Widens the range that two keys hold to take in `value`.
  void widen(std::string_view low, std::string_view high, int64_t value);
  void erase(std::string_view key) { values_.erase(std::string(key)); }

 private:
  Map values_;
};

}  // namespace pmp
