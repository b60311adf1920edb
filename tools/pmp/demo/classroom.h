#pragma once

#include <string_view>
#include "pmp/demo/survey.h"
#include "report/report.h"

namespace pmp {

/// Where a lesson is shown.
class Classroom {
 public:
  Classroom(bool step, bool remote);

  const Style& style() const { return style_; }
  /// Samples in the way that the user has chosen.
  Survey survey(const Subject& subject, Survey::Plan plan) const;

  void heading(std::string_view text) const;
  /// A paragraph, wrapped.
  void say(std::string_view text) const;
  /// An indented line, as it is.
  static void show(std::string_view line);
  static void gap();
  /// With --step, waits for Enter.
  void pause();

  static void estimates_head();
  /// The estimate, its interval and the truth, as numbers and on a scale. True if the interval has the truth in it.
  bool estimate_line(std::string_view label, const Estimate& estimate, double truth) const;
  /// A line for each of the subject's tasks. Gives how many intervals have the truth in them.
  size_t estimates(const Subject& subject, const Summary& summary, const Subject::Notes& truth) const;

 private:
  Style style_;
  bool step_;
  bool remote_;
};

}  // namespace pmp
