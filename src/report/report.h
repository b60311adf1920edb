#pragma once

#include <string>
#include <vector>

#include <algorithm>
#include "report/checks/warning.h"
#include "report/formats/style.h"
#include "report/model/summary.h"

namespace pmp {

struct ReportOptions {
  enum class Sort : uint8_t { self, total, name };

  ViewOptions view;
  Sort sort = Sort::self;
  std::optional<size_t> limit;
  bool inverted = false;
  bool phases = false;
  Nanos window = 0;
  bool histogram = false;
  bool no_source = false;
  std::vector<std::string> source_dirs;

  /// How many of its `rows` a table for people shows.
  size_t rows_shown(size_t rows) const {
    constexpr size_t kUsual = 25;
    return std::min(rows, limit.value_or(kUsual));
  }
};

/// What every format is written from.
struct Report {
  Report(const Profile& profile, ReportOptions report_options);

  ReportOptions options;
  Summary summary;
  std::vector<Warning> warnings;

  /// In the order that was asked for.
  std::vector<const Row*> sorted(const Summary& part) const;
  /// The stretches of time that --phases or --window ask for.
  std::vector<std::pair<Nanos, Nanos>> parts() const;
  Summary summarise(std::pair<Nanos, Nanos> part) const;
  /// Remote holds are estimates.
  bool holds_are_estimated() const;
};

/// Throws if the options ask about times or threads that the profile does not have.
void check_view(const Profile& profile, const ReportOptions& options);

/// "worker (412)".
std::string thread_title(const Catalog::Thread& thread);

}  // namespace pmp
