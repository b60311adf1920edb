// Where the samples came from: a damaged recording, a merge or an import.

#include "base/units.h"
#include "report/checks/checks.h"

namespace pmp {

void check_recording(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  if (summary.profile.cut_short) {
    warnings.add(warning::kIncompleteRecording,
                 "The recording ends early, after {}: pmp was killed, the disk was full, or the file is damaged. "
                 "This report has all that is whole; record again for the rest.",
                 format_duration(summary.profile.duration));
  }
  for (const std::string& reason : facts.list(fact::kMixed)) warnings.add(warning::kMixedWorkloads, "{}", reason);
  if (const std::optional<std::string> range = differing_frequencies(facts)) {
    warnings.add(warning::kCpuFrequency,
                 "The CPU ran at {}, so equal times are not equal work. Set the performance governor, and "
                 "check the cooling.",
                 *range);
  }
}

void check_import(const Summary& summary, WarningList& warnings) {
  if (summary.profile.is_ordered()) return;
  const Facts& facts = summary.profile.facts;
  if (summary.profile.has_weights()) {
    warnings.add(
        warning::kImported,
        "These numbers are taken as weights, since {}. Weights don't say how many samples there were, so there are "
        "no intervals. If they are numbers of samples, give --counts samples.",
        facts.text(fact::kWeights));
  } else {
    warnings.add(
        warning::kImported,
        "Imported counts have no order in time, so the intervals assume that each is one independent sample. They "
        "are too narrow if the work came in bursts or threads ran in step. If the counts are weights, give --counts "
        "weights.");
  }
  for (const std::string& note : facts.list(fact::kImportNotes))
    warnings.add(warning::kSkippedLines, "In the imported file, {}. Begin such lines with #, or remove them.", note);
}

std::optional<std::string> differing_frequencies(const Facts& facts) {
  constexpr double kWorthTelling = 1.1;
  const int64_t low = facts.number(fact::kLowestKilohertz);
  const int64_t high = facts.number(fact::kHighestKilohertz);
  if (low <= 0 || ratio(high, low) <= kWorthTelling) return std::nullopt;
  return fmt::format("between {} MHz and {} MHz", low / 1000, high / 1000);
}

}  // namespace pmp
