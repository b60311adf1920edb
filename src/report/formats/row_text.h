#pragma once

#include <string>
#include <vector>

#include "report/report.h"

// How the table, the tree and the live view put a row into words.

namespace pmp {

constexpr std::string_view kDriftLegend = "~ changes during the run, so another run may differ by more; see --window";

/// The columns that text for people may take: the terminal's, or a fixed number in a pipe or a file.
size_t text_width(const Style& style);

/// The interval for this run, and a `~` if the share drifts. It has a fixed width.
std::string interval_column(const Estimate& estimate);
/// A share's time, with `?` for too few samples and `-` for none.
std::string time_column(const Estimate& estimate, const Profile& profile);

/// In the order that was asked for, without library functions that only stand above the user's code.
std::vector<const Row*> rows_for_people(const Report& report, const Summary& summary);

/// What follows a row's numbers.
struct RowWords {
  std::string name;
  std::string place;
  /// What its time went to, largest first: "std::sort 27%".
  std::vector<std::string> calls;
  bool place_is_command = false;
};
std::vector<RowWords> words_of(const std::vector<const Label*>& labels, const ReportOptions& options);
std::vector<RowWords> words_of(const std::vector<const Row*>& rows, const ReportOptions& options);

/// Shares out `room` columns among the names, places and calls of some rows.
class WordColumns {
 public:
  /// With `full_names` nothing is cut, and a row may be longer than `room`.
  WordColumns(const std::vector<RowWords>& rows, size_t room, bool full_names);

  /// Whether every name and place is whole.
  bool all_fit() const { return all_fit_; }
  /// Otherwise calls need a line of their own.
  bool has_room_for_calls() const;

  /// These two are padded, and end in the gap before the next column.
  std::string name(const std::string& text) const;
  std::string place(const std::string& text) const;
  std::string calls(const RowWords& row) const { return calls(row, calls_); }
  /// As many as fit into `width`.
  std::string calls(const RowWords& row, size_t width) const;

 private:
  size_t name_ = 0;
  size_t place_ = 0;
  size_t calls_ = 0;
  bool full_names_;
  bool all_fit_ = true;
  bool places_are_commands_ = false;
};

/// Without the blanks at its end, and with a line break.
std::string finished_line(std::string text);

}  // namespace pmp
