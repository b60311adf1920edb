// Whether the work was done in processes that the run did not sample.

#include "base/units.h"
#include "report/checks/checks.h"
#include "report/model/process_rows.h"

namespace pmp {
namespace {

void check_children(const Summary& summary, WarningList& warnings) {
  constexpr double kLittleWork = 0.2;
  const Profile& profile = summary.profile;
  const bool is_idle = ratio(profile.facts.number(fact::kCpuTime), profile.duration) < kLittleWork;
  if (!profile.facts.has(fact::kUnfollowedChildren) || (!is_idle && summary.samples > 0)) return;
  warnings.add(warning::kUnsampledChildren,
               "The target did little itself, but it has started other processes. To profile those too, add "
               "--subprocesses.");
}

void check_unsampled(const Summary& summary, WarningList& warnings) {
  constexpr double kNotableShare = 0.05;
  constexpr double kLeastTime = 20.0 * kMillisecond;
  const Facts& facts = summary.profile.facts;
  const auto time_of = [&](NumberFact fact) { return static_cast<double>(facts.count(fact)); };
  const double all = time_of(fact::kCpuTime) + time_of(fact::kKernelThreadTime) + time_of(fact::kRefusedTime) +
                     time_of(fact::kCrowdedOutTime);
  const auto is_large = [&](NumberFact fact) {
    return time_of(fact) > kNotableShare * all && time_of(fact) > kLeastTime;
  };
  std::string cures;
  if (is_large(fact::kKernelThreadTime)) cures += " Kernel threads have no stack that pmp can read; use perf for them.";
  if (is_large(fact::kRefusedTime))
    cures += " For a process that pmp may not trace, run pmp or gdbserver as root, and detach any debugger.";
  if (is_large(fact::kCrowdedOutTime) || (summary.profile.is_wall() && facts.has(fact::kCrowdedOutTime)))
    cures += " There were too many processes at once for pmp's open files; raise ulimit -n, or choose fewer.";
  if (cures.empty()) return;
  std::vector<std::string> busiest;
  for (const auto& [name, time] : unsampled_processes(facts))
    busiest.push_back(fmt::format("{} {}", name, format_duration(time)));
  warnings.add(warning::kUnsampledProcesses, "The shares leave out processes that could not be sampled{}.{}",
               busiest.empty() ? "" : ": " + join(busiest, ", "), cures);
}

}  // namespace

void check_processes(const Summary& summary, WarningList& warnings) {
  check_children(summary, warnings);
  check_unsampled(summary, warnings);
}

}  // namespace pmp
