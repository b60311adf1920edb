#include "report/checks/warnings.h"

#include <array>

#include "report/checks/checks.h"

namespace pmp {
namespace {

/// Most checks need the samples' times, or advise on what only pmp's own runs can change.
enum class AppliesTo : uint8_t { all_profiles, recorded_runs };

struct ListedCheck {
  Check* check;
  AppliesTo applies_to;
};

/// In the order in which their warnings are shown.
constexpr auto kChecks = std::to_array<ListedCheck>({
    {check_recording, AppliesTo::all_profiles},
    {check_import, AppliesTo::all_profiles},
    {check_imported_count, AppliesTo::all_profiles},
    {check_own_code, AppliesTo::all_profiles},
    {check_processes, AppliesTo::recorded_runs},
    {check_firmware, AppliesTo::recorded_runs},
    {check_activity, AppliesTo::recorded_runs},
    {check_sample_count, AppliesTo::recorded_runs},
    {check_correlation, AppliesTo::recorded_runs},
    {check_names, AppliesTo::recorded_runs},
    {check_stacks, AppliesTo::recorded_runs},
    {check_bias, AppliesTo::recorded_runs},
    {check_burden, AppliesTo::recorded_runs},
    {check_harm, AppliesTo::all_profiles},
});

}  // namespace

std::vector<Warning> warnings_for(const Summary& summary) {
  WarningList warnings;
  for (const auto& [check, applies_to] : kChecks) {
    if (applies_to == AppliesTo::all_profiles || summary.profile.is_ordered()) check(summary, warnings);
  }
  return std::move(warnings.items);
}

}  // namespace pmp
