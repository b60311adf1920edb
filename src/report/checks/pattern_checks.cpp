// Whether the patterns that the user gave have found anything.

#include "base/text.h"
#include "report/checks/checks.h"
#include "report/checks/warnings.h"

namespace pmp {

void check_own_code(const Summary& summary, WarningList& warnings) {
  if (summary.samples == 0) return;
  for (const std::string& pattern : summary.view.own_code().unmatched_patterns()) {
    warnings.add(
        warning::kNoMatch,
        "--own-code '{}' matches no function, file or module in the samples. --by module and --by file list them.",
        printable(pattern));
  }
}

Warning warning_of_empty_focus(const std::string& pattern) {
  return {warning::kNoMatch,
          fmt::format("No sample has a function that matches --focus '{}'. --by function --limit 0 lists them all.",
                      printable(pattern))};
}

}  // namespace pmp
