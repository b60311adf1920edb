#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>

#include "base/units.h"
#include "names/short_name.h"
#include "profile/intern.h"
#include "report/formats/latency.h"
#include "report/formats/profile_formats.h"
#include "report/formats/row_text.h"
#include "report/formats/text_parts.h"
#include "report/model/library_call.h"

namespace pmp {
namespace {

constexpr size_t kUsualLines = 60;
constexpr size_t kLeastTreeName = 16;

/// A call tree from which only the heaviest branches are ever unfolded.
class Tree {
 public:
  explicit Tree(Report& report) : options_(report.options), summary_(report.whole()), view_(report.summary.view) {
    Node root;
    for (const StackTotal& stack : summary_.stacks) {
      const auto index = static_cast<Id>(paths_.size());
      if (!paths_.emplace_back(path_of(stack)).empty()) root.stacks.push_back(index);
    }
    nodes_.push_back(std::move(root));
    unfold(options_.limit.value_or(kUsualLines));
  }

  std::string write(const Style& style) const {
    const std::string titles = fmt::format("  total  {:>13}  {}", summary_.profile.has_weights() ? "" : "95% interval",
                                           options_.inverted ? "" : "   self  ");
    std::string text = style.dim(titles + (options_.inverted ? "function, then its callers" : "function")) + "\n";
    const size_t room = std::max(text_width(style), titles.size() + kLeastTreeName) - titles.size();
    const std::map<Id, std::string> names = names_shown();
    bool any_drifts = false;
    std::vector<size_t> open(nodes_[0].children.rbegin(), nodes_[0].children.rend());
    while (!open.empty()) {
      const Node& node = nodes_[open.back()];
      open.pop_back();
      const Estimate total = summary_.estimate(node.stacks);
      any_drifts |= total.drifts();
      text += fmt::format("{:>7}  {} ", format_percent(total.share), interval_column(total));
      if (!options_.inverted)
        text += fmt::format("{:>7}  ", node.self > 0 ? format_percent(node.self / summary_.weight) : "");
      const std::string indent(std::min((node.depth - 1) * 2, room - std::max(room / 3, kLeastTreeName)), ' ');
      std::string name = node.shown ? names.at(node.label) : fmt::format("… {} more", with_commas(node.folded));
      if (!options_.full_names) name = fit_name(name, room - indent.size());
      const bool is_library = options_.view.own && !labels_[node.label].own;
      text += indent + (total.is_rough() || !node.shown || is_library ? style.dim(name) : name) + "\n";
      open.insert(open.end(), node.children.rbegin(), node.children.rend());
    }
    return text + "\n" + (any_drifts ? style.dim(wrapped(kDriftLegend, text_width(style))) + "\n\n" : "");
  }

 private:
  struct Node {
    Id label = 0;
    size_t depth = 0;
    std::vector<Id> stacks;
    double weight = 0;
    double self = 0;
    std::vector<size_t> children;
    bool shown = false;
    size_t folded = 1;
  };

  /// Functions with one name are one node, whatever their modules.
  Id label_of(const Label& label) { return intern(index_, label.name, labels_, label); }

  /// Own code, what is in focus, and the library call at the end, which stands for all with its short name.
  std::vector<Step> own_steps(std::vector<Step> steps, std::optional<Label>& call) const {
    const auto is_kept = [](const Step& step) { return step.own || step.focused; };
    if (!options_.view.own || std::ranges::none_of(steps, &Step::own)) return steps;
    if (const auto below = std::find_if(steps.rbegin(), steps.rend(), is_kept).base(); below != steps.end()) {
      call = as_library_call(view_.labels()[below->label]);
      if (!options_.full_names) call->name = call->short_name();
    }
    std::erase_if(steps, std::not_fn(is_kept));
    return steps;
  }

  /// From the tree's root. With --focus that is the function in focus, and a stack without it has no path.
  std::vector<Id> path_of(const StackTotal& stack) {
    std::optional<Label> call;
    std::vector<Step> steps = own_steps(view_.all_steps(stack.stack), call);
    const bool has_focus = !options_.view.focus.empty();
    if (has_focus) {
      const auto outermost = std::ranges::find_if(steps, &Step::focused);
      if (outermost == steps.end()) return {};
      options_.inverted ? steps.erase(outermost + 1, steps.end()) : steps.erase(steps.begin(), outermost);
    }
    std::vector<Id> path;
    if (stack.end != StackEnd::complete && (!has_focus || options_.inverted))
      path.push_back(label_of({std::string(kTruncatedRoot)}));
    for (const Step& step : steps) path.push_back(label_of(view_.labels()[step.label]));
    if (call && !options_.inverted) path.push_back(label_of(*call));
    if (options_.inverted) std::reverse(path.begin(), path.end());
    if (options_.view.split_threads)
      path.insert(path.begin(), label_of({thread_title(summary_.profile.catalog.threads[stack.thread])}));
    return path;
  }

  std::map<Id, std::string> names_shown() const {
    std::map<Id, std::string> names;
    for (const Node& node : nodes_) {
      if (node.shown) names[node.label];
    }
    std::vector<const Label*> labels;
    labels.reserve(names.size());
    for (const auto& [label, name] : names) labels.push_back(&labels_[label]);
    auto entry = names.begin();
    for (std::string& name : options_.names_of(labels)) (entry++)->second = std::move(name);
    return names;
  }

  void add_children(size_t parent) {
    std::map<Id, Node> children;
    for (const Id stack : nodes_[parent].stacks) {
      const double weight = summary_.stacks[stack].weight;
      if (paths_[stack].size() == nodes_[parent].depth) {
        nodes_[parent].self += weight;
        continue;
      }
      Node& child = children[paths_[stack][nodes_[parent].depth]];
      child.stacks.push_back(stack);
      child.weight += weight;
    }
    for (auto& [label, child] : children) {
      child.label = label;
      child.depth = nodes_[parent].depth + 1;
      nodes_[parent].children.push_back(nodes_.size());
      waiting_.emplace(-child.weight, nodes_.size());
      nodes_.push_back(std::move(child));
    }
    std::stable_sort(nodes_[parent].children.begin(), nodes_[parent].children.end(),
                     [this](size_t a, size_t b) { return nodes_[a].weight > nodes_[b].weight; });
  }

  void unfold(size_t lines) {
    add_children(0);
    for (; lines > 0 && !waiting_.empty(); --lines) {
      const size_t heaviest = waiting_.extract(waiting_.begin()).mapped();
      nodes_[heaviest].shown = true;
      add_children(heaviest);
    }
    // What is left under each node becomes one line, so that the lines still add up.
    for (Node& node : nodes_) {
      const auto rest = std::stable_partition(node.children.begin(), node.children.end(),
                                              [this](size_t child) { return nodes_[child].shown; });
      if (rest == node.children.end()) continue;
      for (auto other = rest + 1; other != node.children.end(); ++other) {
        nodes_[*rest].stacks.insert(nodes_[*rest].stacks.end(), nodes_[*other].stacks.begin(),
                                    nodes_[*other].stacks.end());
        ++nodes_[*rest].folded;
      }
      node.children.erase(rest + 1, node.children.end());
    }
  }

  const ReportOptions& options_;
  const Summary& summary_;
  View& view_;
  std::vector<Label> labels_;
  std::map<std::string, Id> index_;
  std::vector<std::vector<Id>> paths_;
  std::vector<Node> nodes_;
  std::multimap<double, size_t> waiting_;
};

}  // namespace

Bytes write_tree(Report& given, const Style& style) {
  Report& report = given.for_people();
  const std::unique_ptr<Report> active = report.without_idle_threads();
  Report& shown = active ? *active : report;
  return headline_lines(report.whole(), style) + "\n" + caveats(report, style) + latency_sections(report, style) +
         idle_note(report, shown, style) + Tree(shown).write(style) + footer(report, {style.colour, text_width(style)});
}

}  // namespace pmp
