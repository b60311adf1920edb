#pragma once

#include <optional>
#include <string>

#include "pmp/screen.h"
#include "report/model/live_profile.h"
#include "report/report.h"

namespace pmp {

/// What the live view shows of a profile, and the keys that change that.
class LivePanel {
 public:
  explicit LivePanel(const ReportOptions& options);

  /// Works the shares out again. Until the next call, `live` must not change.
  void summarise(const LiveProfile& live);
  void draw(Screen& screen, const LiveProfile& live, std::string_view state);

  /// While the filter is being typed, every key is the panel's.
  bool is_typing() const { return typing_; }
  /// True if the shares must be worked out again.
  bool handle(int key);

 private:
  void type(int key);
  void choose_next_thread();

  int draw_threads(Screen& screen, const Tally& tally, int row) const;
  void draw_rows(Screen& screen, int first_row);
  void draw_keys(Screen& screen) const;

  ReportOptions options_;
  std::optional<Report> all_;
  std::optional<Id> thread_;
  std::optional<Summary> of_thread_;
  std::string filter_;
  bool typing_ = false;
  int scrolled_ = 0;
  int page_ = 1;
};

}  // namespace pmp
