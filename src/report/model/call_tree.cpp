#include "report/model/call_tree.h"

#include <algorithm>

#include <utility>
#include "profile/intern.h"
#include "report/report.h"

namespace pmp {

Id CallTree::site_of(const Label& label, const std::string& file, uint32_t line) {
  const bool by_name = summary_->view.options().by_name_only;
  const Label& rest = by_name ? Label{} : label;
  const Site site{intern(label_index_, {label.name, rest.module, rest.file, rest.function}, labels, label),
                  intern(file_index_, file, files, file), line};
  return intern(site_index_, {site.label, site.file, site.line}, sites, site);
}

Id CallTree::place(Summary& summary, Id thread, Id stack, StackEnd end) {
  if (std::exchange(summary_, &summary) != &summary) {
    known_sites_.clear();
    known_stacks_.clear();
  }
  const bool truncated = end != StackEnd::complete;
  const auto [known, fresh] = known_stacks_.try_emplace(
      uint64_t{stack} << 32 | (options_.thread_roots ? thread << 1 : 0) | (truncated ? 1 : 0));
  if (!fresh) return known->second;

  const Catalog& catalog = summary.profile.catalog;
  std::vector<Id> path;
  if (truncated) path.push_back(site_of({std::string(kTruncatedRoot)}));
  for (const Step& step : summary.view.steps(stack)) {
    const Catalog::Frame frame = options_.lines ? step.frame : Catalog::Frame{};
    const auto [site, new_site] = known_sites_.try_emplace({step.label, frame.file, frame.line});
    if (new_site) site->second = site_of(summary.view.labels()[step.label], catalog.files[frame.file], frame.line);
    path.push_back(site->second);
  }
  if (options_.inverted) std::reverse(path.begin(), path.end());
  if (options_.thread_roots) path.insert(path.begin(), site_of({thread_title(catalog.threads[thread])}));
  Id node = 0;
  for (const Id site : path) node = intern(node_index_, uint64_t{node} << 32 | site, nodes, {node, site});
  return known->second = node;
}

std::vector<Id> CallTree::preorder(const std::function<bool(Id, Id)>& comes_first) const {
  std::vector<Id> sizes(nodes.size(), 1);
  for (size_t node = nodes.size(); node-- > 1;) sizes[nodes[node].parent] += sizes[node];
  std::vector<Id> by_parent;
  for (Id node = 1; node < nodes.size(); ++node) by_parent.push_back(node);
  if (comes_first) {
    std::stable_sort(by_parent.begin(), by_parent.end(), [&](Id a, Id b) {
      return nodes[a].parent != nodes[b].parent ? nodes[a].parent < nodes[b].parent : comes_first(a, b);
    });
  }
  std::vector<Id> order(by_parent.size());
  std::vector<Id> next_free(nodes.size());
  for (const Id node : by_parent) {
    Id& place = next_free[nodes[node].parent];
    order[place] = node;
    next_free[node] = place + 1;
    place += sizes[node];
  }
  return order;
}

}  // namespace pmp
