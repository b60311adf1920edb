// Whether the profile has what an option asks for.

#include "report/checks/checks.h"
#include "report/checks/warnings.h"

namespace pmp {
namespace {

/// Why a profile has no system calls or no locks, as far as its source explains that.
std::string_view reason_in_source(const Profile& profile) {
  if (profile.facts.has(fact::kImported)) return "it was imported";
  if (profile.format_version < 2) return "it was recorded by an older pmp, in format version 1; record it again";
  if (profile.facts.has(fact::kFirmware) && profile.is_wall())
    return "it is of firmware with no kernel that pmp reads them from";
  if (profile.facts.has(fact::kRuns)) return "not all of the merged runs have them";
  return {};
}

}  // namespace

std::vector<Warning> warnings_of_missing_data(const Profile& profile, ViewOptions::By by, bool locks, bool stalls) {
  WarningList warnings;
  const auto add = [&](std::string_view what, std::string_view otherwise) {
    const std::string_view reason = reason_in_source(profile);
    warnings.add(warning::kNotRecorded, "This profile has no {}, as {}.", what, reason.empty() ? otherwise : reason);
  };
  if (locks && !profile.facts.has(fact::kLocksRead)) {
    add("locks", profile.is_wall() ? "pmp did not read them on this target; record it again with --locks"
                                   : "cpu mode does not sample waiting threads; record it again with --locks");
  }
  if (by == ViewOptions::By::syscall && !profile.facts.has(fact::kCallsNamed))
    add("system calls", "its target has no kernel");
  if (by == ViewOptions::By::instruction && profile.catalog.listings.empty())
    add("instructions", profile.cut_short ? "they are written at the end of a run" : "pmp did not have the binaries");
  if (stalls && !profile.is_ordered())
    warnings.add(warning::kNotRecorded, "This profile has no times, so it can't show stalls.");
  return std::move(warnings.items);
}

}  // namespace pmp
