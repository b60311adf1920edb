#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/checks/warning.h"
#include "report/formats/style.h"
#include "report/model/focus.h"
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
  /// The kind of row was chosen with --by, so library code keeps its rows unless --own says otherwise.
  bool flat = false;
  bool full_names = false;
  bool locks = false;
  bool stalls = false;
  /// Keep idle threads in the table and the tree.
  bool idle = false;

  /// The view that people get of the same samples: own code first, and system calls by name.
  ViewOptions view_for_people() const {
    ViewOptions shown = view;
    shown.own |= !flat && view.focus.empty();
    shown.name_system_calls = true;
    return shown;
  }
  /// The names of labels that are shown together: short ones, unless --full-names was given.
  std::vector<std::string> names_of(const std::vector<const Label*>& labels) const;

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
  /// With --focus, `summary` has only the stacks in focus. This has all, and the warnings are about it.
  std::optional<Summary> unfocused;
  std::optional<Focus> focus;
  std::vector<Warning> warnings;

  const Summary& whole() const { return unfocused ? *unfocused : summary; }
  /// The same samples in ReportOptions::view_for_people(), for the table, the tree and the page. Scripts and other
  /// tools get this report itself, whose rows are leaves unless --own was given.
  Report& for_people();

  /// This report without its idle threads, which would bury the rest in wall mode. Null if it has none, or if the
  /// options choose the threads.
  std::unique_ptr<Report> without_idle_threads() const;

  /// In the order that was asked for.
  std::vector<const Row*> sorted(const Summary& part) const;
  /// The stretches of time that --phases or --window ask for.
  std::vector<std::pair<Nanos, Nanos>> parts() const;
  /// The function that marks one of parts(), from 0. It is empty for a window, and for a run without phases.
  std::string part_name(size_t number) const;
  Summary summarise(std::pair<Nanos, Nanos> part) const;
  /// Remote holds are estimates.
  bool holds_are_estimated() const;

 private:
  Report(const Report& other, const ViewOptions& view);
  void judge();

  std::unique_ptr<Report> for_people_;
};

/// Throws if the options ask about times or threads that the profile does not have.
void check_view(const Profile& profile, const ReportOptions& options);

/// "worker (412)".
std::string thread_title(const Catalog::Thread& thread);

}  // namespace pmp
