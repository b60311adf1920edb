#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "report/model/summary.h"

namespace pmp {

/// The stacks of one or more summaries as one tree, with "[truncated]" above those that did not reach their end.
class CallTree {
 public:
  struct Options {
    bool lines = false;  ///< Calls from different lines are different nodes.
    bool thread_roots = false;
    bool inverted = false;
  };
  struct Site {
    Id label = 0;
    Id file = 0;
    uint32_t line = 0;
  };
  struct Node {
    Id parent = 0;
    Id site = 0;
  };

  explicit CallTree(Options options) : options_(options) {}

  /// The node at which a stack of `summary` ends. It is made if it is new.
  Id place(Summary& summary, Id thread, Id stack, StackEnd end);
  /// The nodes in depth-first order, without node 0.
  std::vector<Id> preorder(const std::function<bool(Id, Id)>& comes_first = nullptr) const;

  std::vector<Label> labels;
  std::vector<std::string> files{""};
  std::vector<Site> sites;
  /// Node 0 is the root, and has no site. A parent comes before its children.
  std::vector<Node> nodes{{}};

 private:
  Id site_of(const Label& label, const std::string& file = "", uint32_t line = 0);

  Options options_;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, Id> label_index_;
  std::map<std::string, Id> file_index_{{"", 0}};
  std::map<std::tuple<Id, Id, uint32_t>, Id> site_index_;
  std::unordered_map<uint64_t, Id> node_index_;
  // In the numbers of the summary that was last given.
  const Summary* summary_ = nullptr;
  std::map<std::tuple<Id, Id, uint32_t>, Id> known_sites_;
  std::unordered_map<uint64_t, Id> known_stacks_;
};

}  // namespace pmp
