#pragma once

#include "feedback/binary.h"
#include "feedback/manifest.h"
#include "report/formats/formats.h"
#include "report/report.h"

namespace pmp {

/// How much of a compiler's profile still fits a build.
struct Staleness {
  enum class Verdict : uint8_t { matches, changed, missing };
  struct Function {
    ProfiledFunction profiled;
    Verdict verdict = Verdict::missing;
    bool by_source = false;  ///< Otherwise by the line tables.
  };

  /// Throws if the profile, its manifest or `paths.exe` is missing or unfit.
  Staleness(std::string profile_path, const SearchPaths& paths);

  /// The share of samples whose functions match.
  double coverage() const { return ratio(matching, samples); }

  std::string profile;
  std::string exe;
  Manifest manifest;
  bool same_build = false;
  std::vector<Function> functions;  ///< By falling samples.
  uint64_t samples = 0;
  uint64_t matching = 0;
  std::vector<Warning> warnings;
};

struct StalenessReport {
  const Staleness& staleness;
  std::optional<size_t> limit;  ///< Of the stale functions that are listed.
};

const Writers<const StalenessReport>& staleness_writers();

}  // namespace pmp
