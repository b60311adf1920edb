#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"
#include "report/model/paths.h"

namespace pmp {
namespace {

constexpr size_t kUsualLines = 60;
constexpr size_t kDeepestIndent = 40;

/// A call tree from which only the heaviest branches are ever unfolded.
class Tree {
 public:
  explicit Tree(Report& report) : summary_(report.summary) {
    std::map<std::string, Id> index;
    Node root;
    for (const StackTotal& stack : summary_.stacks) {
      std::vector<std::string> names = names_along(summary_, stack);
      if (report.options.inverted)
        std::reverse(names.begin() + (report.options.view.split_threads ? 1 : 0), names.end());
      root.stacks.push_back(static_cast<Id>(paths_.size()));
      std::vector<Id>& path = paths_.emplace_back();
      for (std::string& name : names) {
        const auto [entry, fresh] = index.try_emplace(name, static_cast<Id>(names_.size()));
        if (fresh) names_.push_back(std::move(name));
        path.push_back(entry->second);
      }
    }
    nodes_.push_back(std::move(root));
    unfold(report.options.limit.value_or(kUsualLines));
  }

  std::string write(const Style& style, bool inverted) const {
    std::string text =
        style.dim(fmt::format("  total  {:>13}  {}", summary_.profile.has_weights() ? "" : "95% interval",
                              inverted ? "function, then its callers" : "   self  function")) +
        "\n";
    std::vector<size_t> open(nodes_[0].children.rbegin(), nodes_[0].children.rend());
    while (!open.empty()) {
      const Node& node = nodes_[open.back()];
      open.pop_back();
      const Estimate total = summary_.estimate(node.stacks);
      text += fmt::format("{:>7}  {}  ", format_percent(total.share), format_interval(total));
      if (!inverted) text += fmt::format("{:>7}  ", node.self > 0 ? format_percent(node.self / summary_.weight) : "");
      const std::string indent(std::min(node.depth - 1, kDeepestIndent) * 2, ' ');
      const std::string name = node.shown ? names_[node.name] : fmt::format("… {} more", with_commas(node.folded));
      text += indent + (total.is_rough() || !node.shown ? style.dim(name) : name) + "\n";
      open.insert(open.end(), node.children.rbegin(), node.children.rend());
    }
    return text + "\n";
  }

 private:
  struct Node {
    Id name = 0;
    size_t depth = 0;
    std::vector<Id> stacks;
    double weight = 0;
    double self = 0;
    std::vector<size_t> children;
    bool shown = false;
    size_t folded = 1;
  };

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
    for (auto& [name, child] : children) {
      child.name = name;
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

  Summary& summary_;
  std::vector<std::string> names_;
  std::vector<std::vector<Id>> paths_;
  std::vector<Node> nodes_;
  std::multimap<double, size_t> waiting_;
};

}  // namespace

Bytes write_tree(Report& report, const Style& style) {
  return style.bold(headline(report.summary)) + "\n\n" + Tree(report).write(style, report.options.inverted) +
         footer(report, style);
}

}  // namespace pmp
