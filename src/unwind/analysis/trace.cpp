#include "unwind/analysis/trace.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

namespace pmp {

/// Visits each instruction once. What follows a call is visited last, and is dropped again if it makes no sense:
/// the call may be one that never returns.
class Trace::Explorer {
 public:
  Explorer(Trace& trace, Code& code, uint64_t limit, const IsStart& is_start)
      : trace_(trace),
        code_(code),
        arch_(code.arch()),
        own_{arch_.untagged(trace.start_), limit},
        is_start_(is_start) {}

  void run() {
    after_calls_.push_back({{Move::Kind::step, {trace_.start_}, Machine(arch_)}, 0, UINT32_MAX});
    for (bool first = true; !after_calls_.empty() || !on_other_stack_.empty(); first = false) {
      if (after_calls_.empty()) after_calls_.swap(on_other_stack_);
      work_.clear();
      work_.push_back(std::move(after_calls_.front()));
      after_calls_.pop_front();
      const size_t waiting = after_calls_.size();
      if (explore()) continue;
      if (first || popped_too_much_) trace_.contradicted_ |= first || !trace_.confirmed_;
      if (first) return;
      for (const uint64_t address : visited_) trace_.visits_.erase(address);
      for (const uint64_t key : newly_seen_) seen_.erase(key);
      after_calls_.erase(after_calls_.begin() + static_cast<ptrdiff_t>(waiting), after_calls_.end());
    }
  }

 private:
  struct Item {
    Move move;
    uint32_t frame;
    uint32_t revision;  ///< Of the machine when `frame` was made.
  };

  /// Follows all paths up to their next call. False if one of them can't be part of this function.
  bool explore() {
    constexpr size_t kMaxSteps = 200'000;
    visited_.clear();
    newly_seen_.clear();
    popped_too_much_ = false;
    while (!work_.empty() && ++steps_ < kMaxSteps) {
      Item item = std::move(work_.back());
      work_.pop_back();
      if (!visit(item)) return false;
    }
    return true;
  }

  bool is_balanced(const Machine& machine) const {
    return machine.sp() == Symbolic::initial(arch_.sp) &&
           (arch_.call_pushes_return_address() || machine[arch_.link] == Symbolic::initial(arch_.link));
  }

  bool is_in_trap(const Machine& machine) const {
    const auto has_trap_pc = [&](const Machine::Slot& slot) { return slot.content.is_relative_to(arch_.trap_pc); };
    return arch_.trap_pc != kNoRegister && std::ranges::any_of(machine.slots(), has_trap_pc);
  }

  bool leaves(const Move& move) {
    const CodePointer to = move.to.address;
    if (move.kind == Move::Kind::branch) {
      const bool is_outside = (!own_.contains(to) || code_.in_plt(to)) && to != trace_.start_;
      // A trap's entry has saved every register, so it can jump to a compiled function, as it does for a fatal fault.
      return is_outside && (is_balanced(move.machine) || (is_in_trap(move.machine) && code_.starts_sized_symbol(to)));
    }
    const auto literal = trace_.data_.upper_bound(arch_.untagged(to));
    if (literal != trace_.data_.begin() && std::prev(literal)->second > arch_.untagged(to)) return true;
    return move.kind == Move::Kind::call && (is_start_(to) || arch_.untagged(to) == own_.end);
  }

  bool visit(Item& item) {
    const Machine& machine = item.move.machine;
    const Position& position = item.move.to;
    if (leaves(item.move)) return true;
    const std::optional<int64_t> sp =
        machine.sp().is_relative_to(arch_.sp) ? std::optional(machine.sp().amount) : std::nullopt;
    popped_too_much_ = sp > 0;
    const Instruction* instruction = code_.at(position.address);
    if (popped_too_much_ || machine.strayed()) return false;
    if (instruction == nullptr) return item.move.kind != Move::Kind::call && position.address != trace_.start_;

    const uint64_t address = arch_.untagged(position.address);
    if (!seen_.insert(position.key()).second) {
      const auto earlier = trace_.visits_.find(address);
      // Reached again with another stack pointer: a loop that probes or allocates.
      if (earlier != trace_.visits_.end() && item.move.kind == Move::Kind::branch) {
        trace_.variable_frame_ |= trace_.frames_[earlier->second.frame].sp != sp;
      }
      return true;
    }
    newly_seen_.push_back(position.key());
    if (item.revision != machine.revision()) {
      item.frame = static_cast<uint32_t>(trace_.frames_.size());
      trace_.frames_.push_back(trace_.frame_of(machine));
      trace_.variable_frame_ |= !sp;
      trace_.confirmed_ |=
          !arch_.call_pushes_return_address() && trace_.frames_.back().return_address.kind == Place::Kind::memory;
    }
    if (trace_.visits_.try_emplace(address, Visit{item.frame, instruction->size, address != position.address}).second) {
      visited_.push_back(address);
    }
    if (!instruction->data.empty()) {
      uint64_t& end = trace_.data_[instruction->data.start];
      end = std::max(end, instruction->data.end);
    }
    trace_.handles_trap_ |= instruction->ends_trap;
    if (instruction->flow == Instruction::Flow::call) note_body(item.frame);
    for (Move& move : code_.moves(position, *instruction, machine)) {
      if (instruction->padding && item.move.kind == Move::Kind::call) move.kind = Move::Kind::call;
      if (!go({std::move(move), item.frame, machine.revision()}, instruction->padding)) return false;
    }
    return true;
  }

  bool go(Item next, bool over_padding) {
    const Machine& machine = next.move.machine;
    if (next.move.kind == Move::Kind::ret) return check_return(machine);
    if (next.move.kind == Move::Kind::indirect) {
      trace_.blind_jump_ = true;
      note_body(next.frame);
    } else if (next.move.kind == Move::Kind::call && !over_padding) {
      after_calls_.push_back(std::move(next));
    } else if (trace_.frames_[next.frame].sp && !machine.sp().is_relative_to(arch_.sp) && is_in_trap(machine)) {
      trace_.variable_frame_ = true;
      on_other_stack_.push_back(std::move(next));
    } else {
      work_.push_back(std::move(next));
    }
    return true;
  }

  bool check_return(const Machine& machine) {
    if (!machine.sp().is_relative_to(arch_.sp)) return true;
    const int64_t expected = arch_.pushed_by_call();
    popped_too_much_ = machine.sp().amount > expected;
    // A callee behind a pointer may have popped an argument that we know nothing of.
    if (machine.sp().amount != expected)
      return trace_.variable_frame_ || (code_.instruction_set().callee_may_pop_arguments && !popped_too_much_);
    if (machine[kBranchTarget].kind == Symbolic::Kind::stale) return false;
    trace_.confirmed_ = true;
    return true;
  }

  /// The frame at a jump through a table is the best witness for the cases; failing that, the deepest at a call.
  void note_body(uint32_t frame) {
    const auto depth = [&](uint32_t index) { return trace_.frames_[index].sp.value_or(INT64_MIN); };
    const bool settled = at_jump_ && depth(*trace_.body_) < 0;
    if (settled) return;
    if (trace_.blind_jump_ && !at_jump_ && depth(frame) < 0) {
      at_jump_ = true;
      trace_.body_ = frame;
    } else if (!trace_.body_ || depth(frame) < depth(*trace_.body_)) {
      trace_.body_ = frame;
    }
  }

  Trace& trace_;
  Code& code_;
  const Arch& arch_;
  Range own_;
  const IsStart& is_start_;
  std::vector<Item> work_;
  std::deque<Item> after_calls_;
  /// Where a trap's entry has switched stacks. These come last, as other paths may reach the same code and know more.
  std::deque<Item> on_other_stack_;
  std::unordered_set<uint64_t> seen_;
  std::vector<uint64_t> visited_;
  std::vector<uint64_t> newly_seen_;
  size_t steps_ = 0;
  bool popped_too_much_ = false;
  bool at_jump_ = false;
};

Trace::Trace(Code& code, CodePointer start, uint64_t limit, const IsStart& is_start)
    : arch_(code.arch()), start_(start) {
  Explorer(*this, code, limit, is_start).run();
}

Place Trace::whereabouts(const Machine& machine, Reg reg, const Frame& frame) const {
  const Symbolic original = Symbolic::initial(reg);
  const int64_t cfa = arch_.pushed_by_call();
  for (const Machine::Slot& slot : machine.slots()) {
    const bool popped = frame.sp && slot.address.amount < *frame.sp - arch_.red_zone;
    if (slot.content == original && slot.address.base == arch_.sp && !popped) {
      return Place::memory(kCfa, slot.address.amount - cfa);
    }
  }
  if (machine[reg] == original) return Place::value(reg);
  for (Reg other = 0; other < arch_.register_names.count(); ++other) {
    if (machine[other] == original) return Place::value(other);
  }
  return {};
}

Trace::Frame Trace::frame_of(const Machine& machine) const {
  Frame frame;
  if (machine.sp().is_relative_to(arch_.sp)) frame.sp = machine.sp().amount;
  for (const Reg reg : arch_.frame_pointers) {
    if (frame.fp == kNoRegister && machine[reg].is_relative_to(arch_.sp)) {
      frame.fp = reg;
      frame.fp_offset = machine[reg].amount;
    }
  }
  frame.return_address = arch_.call_pushes_return_address() ? Place::memory(kCfa, -arch_.word_size)
                                                            : whereabouts(machine, arch_.link, frame);
  for (Reg reg = 0; reg < arch_.register_names.count(); ++reg) {
    if ((arch_.callee_saved & bit(reg)) == 0) continue;
    const Place place = whereabouts(machine, reg, frame);
    if (place != Place::value(reg)) frame.saved.push_back({reg, place});
  }
  return frame;
}

std::vector<Rule> Trace::rules_of(const Frame& frame, Rule::Source source) const {
  std::vector<Rule> rules;
  const auto add = [&](Reg base, int64_t offset, Rule::Source trust) {
    Rule& rule = rules.emplace_back();
    rule.source = trust;
    rule.cfa = Place::value(base, arch_.pushed_by_call() - offset);
    rule.return_address = frame.return_address;
    rule.saved = frame.saved;
    if (!handles_trap_) return;
    rule.interrupted = true;
    rule.return_address = Place::value(arch_.trap_pc);
    for (const auto& [reg, place] : frame.saved) {
      if (reg == arch_.trap_pc) rule.return_address = place;
    }
    rule.saved.push_back({arch_.link, frame.return_address});
  };
  if (frame.return_address.kind == Place::Kind::unknown && !handles_trap_) return rules;
  if (variable_frame_ && frame.fp != kNoRegister) add(frame.fp, frame.fp_offset, source);
  if (frame.sp) add(arch_.sp, *frame.sp, variable_frame_ ? Rule::Source::guess : source);
  return rules;
}

std::optional<CodePointer> Trace::instruction_covering(uint64_t address) const {
  auto visit = visits_.upper_bound(address);
  if (visit == visits_.begin()) return std::nullopt;
  --visit;
  if (address >= visit->first + visit->second.size) return std::nullopt;
  return visit->first | (visit->second.thumb ? 1 : 0);
}

uint64_t Trace::skip(uint64_t address) const {
  if (const auto instruction = instruction_covering(address)) {
    return arch_.untagged(*instruction) + visits_.at(arch_.untagged(*instruction)).size;
  }
  const auto after = data_.upper_bound(address);
  return after == data_.begin() ? address : std::max(address, std::prev(after)->second);
}

std::vector<Rule> Trace::rules_at(uint64_t address, bool in_call) const {
  const auto instruction = instruction_covering(address);
  if (!instruction || (!in_call && arch_.untagged(*instruction) != address)) return {};
  return rules_of(frames_[visits_.at(arch_.untagged(*instruction)).frame], Rule::Source::from_start);
}

std::vector<Rule> Trace::body_rules() const {
  return body_ ? rules_of(frames_[*body_], Rule::Source::guess) : std::vector<Rule>();
}

}  // namespace pmp
