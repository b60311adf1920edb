#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/bytes.h"
#include "report/checks/warning.h"
#include "report/formats/text_parts.h"
#include "report/model/call_tree.h"
#include "report/report.h"

// What the pages and the SVG have in common. src/report/page/data.js describes each field of their JSON.

namespace pmp {

/// The view of the page's flame graph: the names that people get, and all library code.
ViewOptions view_with_libraries(const ReportOptions& options);

/// The call tree, and the samples of each node by track and step of time. A track is a thread of one run.
class PageData {
 public:
  /// With `lines`, calls from different lines are different nodes.
  explicit PageData(bool lines) : tree_({.lines = lines}) {}

  /// Adds the samples that `summary` admits. Their times are counted in `steps` equal parts of `duration`, from the
  /// summary's start. Their weights are multiplied by `scale`.
  void add(Summary& summary, const std::function<Id(Id thread)>& track_of, Id steps, Nanos duration, double scale = 1);
  const CallTree& tree() const { return tree_; }
  /// The fields `labels` and `packed` of a JSON object.
  std::string json_fields(const ReportOptions& options) const;

  /// The unit of weight, in which sums stay exact as JavaScript's numbers.
  static constexpr double kUnit = kMicrosecond;

 private:
  struct Cell {
    uint64_t count = 0;
    double weight = 0;
    double squares = 0;
    double tick_products = 0;
    double waiting_for_cpu = 0;  ///< A part of `weight`.
    size_t key = 0;              ///< For TickProducts.
  };
  using Cells = std::map<std::array<Id, 3>, Cell>;

  /// How many callers up from `node`, at which `stack` ends, the nearest own function is. 0 if there is none.
  Id own_depth(View& view, Id stack, Id node) const;
  /// Columns of LEB128 numbers, each after its length.
  Bytes packed() const;

  CallTree tree_;
  Cells cells_;
  std::unordered_map<Id, Id> own_depths_;  ///< By node.
};

/// Into how many steps the page cuts a run's time. A microsecond each, so that any range has the same samples as with
/// --from and --to. Where that would make the page too large, four for each bin of the summary.
Id time_steps(const Summary& summary);
/// Student's t at 95% for 1/0, 64/1, 64/2 ... 64/64 degrees of freedom, between which the page interpolates.
std::string json_quantiles();
/// The names under which a tree's labels are shown.
std::vector<std::string> label_names(const CallTree& tree, const ReportOptions& options);

std::string json_topics(const std::vector<Topic>& topics);

/// The whole HTML file. `fields` are the rest of its JSON object.
Bytes html_page(const std::string& title, const std::vector<Warning>& warnings, const std::string& fields);

}  // namespace pmp
