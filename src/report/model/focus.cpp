#include "report/model/focus.h"

#include <algorithm>
#include <map>

namespace pmp {
namespace {

/// The stacks of each of the view's labels, or of one of the two below.
using StacksByLabel = std::map<Id, std::vector<Id>>;
constexpr Id kNoCaller = UINT32_MAX;
constexpr Id kUnknownCaller = UINT32_MAX - 1;

std::vector<Focus::Part> focus_parts(const Summary& whole, const View& view, const StacksByLabel& stacks) {
  std::vector<Focus::Part> parts;
  for (const auto& [label, members] : stacks) {
    const Label root{std::string(label == kNoCaller ? "[no caller]" : kTruncatedRoot)};
    parts.push_back({label >= kUnknownCaller ? root : view.labels()[label], whole.estimate(members)});
  }
  std::stable_sort(parts.begin(), parts.end(),
                   [](const auto& a, const auto& b) { return a.share.share > b.share.share; });
  return parts;
}

/// The first of the steps that is own code if that is wanted and there is one; otherwise the first.
template <typename Iterator>
Id nearest_label(Iterator first, Iterator last, bool own) {
  const Iterator found = own ? std::find_if(first, last, [](const Step& step) { return step.own; }) : last;
  return (found == last ? first : found)->label;
}

}  // namespace

Focus::Focus(const Summary& whole, const ViewOptions& options) {
  View view(whole.profile.catalog, options);
  std::vector<Id> all;
  std::vector<Id> at_leaf;
  StacksByLabel by_match;
  StacksByLabel by_caller;
  StacksByLabel by_callee;
  const auto is_focused = [](const Step& step) { return step.focused; };
  for (Id index = 0; index < whole.stacks.size(); ++index) {
    const std::vector<Step> steps = view.all_steps(whole.stacks[index].stack);
    const auto outermost = std::find_if(steps.begin(), steps.end(), is_focused);
    if (outermost == steps.end()) continue;
    all.push_back(index);
    by_match[outermost->label].push_back(index);
    const Id root = whole.stacks[index].end == StackEnd::complete ? kNoCaller : kUnknownCaller;
    const auto above = std::make_reverse_iterator(outermost);
    by_caller[above == steps.rend() ? root : nearest_label(above, steps.rend(), options.own)].push_back(index);
    const auto below = std::find_if(steps.rbegin(), steps.rend(), is_focused).base();
    (below == steps.end() ? at_leaf : by_callee[nearest_label(below, steps.end(), options.own)]).push_back(index);
  }
  total = whole.estimate(all);
  self = whole.estimate(at_leaf);
  matches = focus_parts(whole, view, by_match);
  callers = focus_parts(whole, view, by_caller);
  callees = focus_parts(whole, view, by_callee);
  name = matches.size() == 1 ? matches[0].label.name : printable(options.focus);
}

}  // namespace pmp
