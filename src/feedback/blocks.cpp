#include "feedback/blocks.h"

#include <algorithm>
#include <map>
#include <set>

namespace pmp {
namespace {

using Flow = Instruction::Flow;

bool falls_through(Code& code, const Instruction& instruction) {
  if (instruction.condition != Instruction::kAlways) return true;
  if (instruction.flow == Flow::call) return !instruction.target || code.returns(*instruction.target);
  return instruction.flow == Flow::next || instruction.flow == Flow::syscall;
}

bool branches(const Instruction& instruction) {
  return instruction.flow == Flow::jump || instruction.flow == Flow::table || instruction.flow == Flow::ret;
}

std::set<CodePointer> targets_of(const Instruction& instruction) {
  std::set<CodePointer> targets(instruction.cases.begin(), instruction.cases.end());
  if (instruction.flow == Flow::jump && instruction.target) targets.insert(*instruction.target);
  return targets;
}

/// A block that nothing is seen to lead to is a case of a switch, or else is entered by an exception or from the
/// function's cold part.
void connect_orphans(FlowGraph& graph, const std::vector<size_t>& blind_jumps) {
  std::vector<bool> reached(graph.blocks.size());
  for (const auto& [from, to] : graph.edges) {
    if (to != FlowGraph::kOutside && to != from) reached[to] = true;
  }
  const bool has_orphans = std::find(reached.begin(), reached.end(), false) != reached.end();
  if (blind_jumps.empty() || !has_orphans) {
    for (const size_t jump : blind_jumps) graph.edges.emplace_back(jump, FlowGraph::kOutside);
  }
  size_t hub = FlowGraph::kOutside;
  if (!blind_jumps.empty() && has_orphans) {
    // An interpreter has hundreds of such jumps. With a block between, the edges grow with their sum and not their
    // product.
    hub = graph.blocks.size();
    graph.blocks.push_back({0, 0});
    for (const size_t jump : blind_jumps) graph.edges.emplace_back(jump, hub);
  }
  for (size_t block = 0; block < reached.size(); ++block) {
    if (!reached[block]) graph.edges.emplace_back(hub, block);
  }
}

}  // namespace

Blocks::Blocks(Code& code, const std::vector<ListedInstruction>& listing) {
  std::set<CodePointer> leaders{listing[0].address};
  for (const ListedInstruction& each : listing) leaders.merge(targets_of(each.instruction));

  std::map<CodePointer, size_t> starts;
  std::vector<const Instruction*> lasts;
  bool open = false;
  bool reachable = true;
  for (const auto& [address, instruction] : listing) {
    if (!reachable && instruction.padding && !leaders.contains(address)) {
      block_of.push_back(FlowGraph::kOutside);
      continue;
    }
    if (!open || leaders.contains(address)) {
      starts[address] = graph.blocks.size();
      graph.blocks.emplace_back();
      lasts.emplace_back();
    }
    block_of.push_back(graph.blocks.size() - 1);
    ++graph.blocks.back().instructions;
    lasts.back() = &instruction;
    reachable = falls_through(code, instruction);
    open = reachable && !branches(instruction);
  }

  graph.edges.emplace_back(FlowGraph::kOutside, 0);
  std::vector<size_t> blind_jumps;
  for (size_t block = 0; block < lasts.size(); ++block) {
    const Instruction& last = *lasts[block];
    const std::set<CodePointer> targets = targets_of(last);
    const bool goes_on = falls_through(code, last);
    if (goes_on) graph.edges.emplace_back(block, block + 1 < lasts.size() ? block + 1 : FlowGraph::kOutside);
    for (const CodePointer target : targets)
      graph.edges.emplace_back(block, starts.contains(target) ? starts[target] : FlowGraph::kOutside);
    if (!targets.empty()) continue;
    if (last.flow == Flow::jump || last.flow == Flow::table) {
      blind_jumps.push_back(block);
    } else if (last.flow == Flow::ret || !goes_on) {
      graph.edges.emplace_back(block, FlowGraph::kOutside);
    }
  }
  connect_orphans(graph, blind_jumps);
}

}  // namespace pmp
