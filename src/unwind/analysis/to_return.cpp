#include "unwind/analysis/to_return.h"

#include <deque>
#include <unordered_set>

namespace pmp {
namespace {

using Kind = Symbolic::Kind;

Place place_of(const Symbolic& value) {
  if (value.kind == Kind::relative) return Place::value(value.base, value.amount);
  if (value.kind == Kind::loaded && value.base != kNoRegister && value.amount == 0) {
    return Place::memory(value.base, value.offset);
  }
  return {};
}

/// The rule for a path that leaves its function with `machine`, by a return or else by a tail call.
std::optional<Rule> rule_at_exit(const Arch& arch, const Machine& machine, bool by_return) {
  Rule rule;
  rule.source = Rule::Source::to_return;
  Symbolic sp = machine.sp();
  if (!by_return) sp.amount += arch.pushed_by_call();
  if (sp.kind == Kind::loaded) {
    rule.cfa_addend = static_cast<int32_t>(sp.amount);
    sp.amount = 0;
  }
  rule.cfa = place_of(sp);
  // The caller's frame is never below ours.
  if (rule.cfa.kind == Place::Kind::unknown || (sp.is_relative_to(arch.sp) && sp.amount < 0)) return std::nullopt;

  if (arch.call_pushes_return_address()) {
    if (sp.is_relative_to(arch.sp) && sp.amount < arch.word_size) return std::nullopt;
    rule.return_address = Place::memory(kCfa, -arch.word_size);
  } else {
    const Symbolic target = by_return ? machine[kBranchTarget] : machine.pending_return_address();
    rule.return_address = place_of(target);
    if (rule.return_address.kind == Place::Kind::unknown) return std::nullopt;
    // A function that has kept its return address on the stack pops it.
    if (target.kind == Kind::loaded && (!sp.is_relative_to(target.base) || target.offset >= sp.amount)) {
      return std::nullopt;
    }
  }
  for (Reg reg = 0; reg < arch.register_names.count(); ++reg) {
    if ((arch.callee_saved & bit(reg)) != 0 && machine[reg] != Symbolic::initial(reg)) {
      rule.saved.push_back({reg, place_of(machine[reg])});
    }
  }
  return rule;
}

class ReturnSearch {
 public:
  ReturnSearch(Code& code, Functions& functions, const Trace* known)
      : code_(code), functions_(functions), known_(known), arch_(code.arch()) {}

  std::vector<Rule> run(CodePointer start, bool after_call) {
    constexpr size_t kMaxInstructions = 20'000;
    Machine machine(arch_);
    if (after_call) machine.return_from_call(0);
    work_.push_back({after_call ? Move::Kind::call : Move::Kind::step, {start}, machine});
    while (!work_.empty() && seen_.size() < kMaxInstructions && !found_) {
      const Move move = std::move(work_.front());
      work_.pop_front();
      follow(move);
    }
    std::vector<Rule> rules;
    for (const std::optional<Rule>& rule : {found_, joined_, doubtful_}) {
      if (rule) rules.push_back(*rule);
    }
    return rules;
  }

 private:
  void follow(const Move& move) {
    if (move.machine.strayed() || !seen_.insert(move.to.key()).second) return;
    // What comes after a call that never returns is a literal or the next function.
    if (move.kind == Move::Kind::call && (functions_.is_start(move.to.address) || is_data(move.to.address))) return;
    if (move.kind == Move::Kind::branch && code_.in_plt(move.to.address) && !code_.import_at(move.to.address).empty()) {
      if (code_.returns(move.to.address)) found_ = rule_at_exit(arch_, move.machine, false);
      return;
    }
    const Instruction* instruction = code_.at(move.to.address);
    if (instruction == nullptr) return;
    if (!joined_ && known_ != nullptr) join(move);
    if (!instruction->data.empty()) data_.push_back(instruction->data);
    for (Move& next : code_.moves(move.to, *instruction, move.machine)) {
      if (next.kind == Move::Kind::ret) {
        if (found_) continue;
        found_ = rule_at_exit(arch_, next.machine, true);
        if (!found_ || !instruction->ends_trap) continue;
        found_->interrupted = true;
        found_->saved.push_back({arch_.link, place_of(next.machine[arch_.link])});
      } else if (next.kind == Move::Kind::indirect) {
        leave_indirectly(next.machine, move.to.address);
      } else if (next.kind == Move::Kind::call || (instruction->padding && move.kind == Move::Kind::call)) {
        next.kind = Move::Kind::call;
        work_.push_back(std::move(next));  // The fewer calls on a path, the less can go wrong.
      } else {
        work_.push_front(std::move(next));
      }
    }
  }

  /// A case of a switch may never get to a return but through the switch. It does get back to code whose frame is
  /// known.
  void join(const Move& move) {
    for (Rule& rule : known_->rules_at(arch_.untagged(move.to.address), false)) {
      const Symbolic& base = move.machine[rule.cfa.base];
      if (base.kind != Kind::relative || rule.return_address.kind != Place::Kind::memory) continue;
      rule.cfa = Place::value(base.base, base.amount + rule.cfa.offset);
      joined_ = std::move(rule);
      return;
    }
  }

  /// An indirect jump is a tail call if the frame is gone by then, and otherwise a switch.
  void leave_indirectly(const Machine& machine, CodePointer from) {
    auto rule = rule_at_exit(arch_, machine, false);
    if (!rule) return;
    const bool restored_link = !arch_.call_pushes_return_address() && machine[arch_.link].kind == Kind::loaded &&
                               machine.sp() != Symbolic::initial(arch_.sp);
    if (restored_link || code_.in_plt(from)) {
      if (!found_) found_ = std::move(rule);
    } else if (!doubtful_) {
      rule->source = Rule::Source::guess;
      doubtful_ = std::move(rule);
    }
  }

  bool is_data(CodePointer address) const {
    return std::any_of(data_.begin(), data_.end(),
                       [&](const Range& range) { return range.contains(arch_.untagged(address)); });
  }

  Code& code_;
  Functions& functions_;
  const Trace* known_;
  const Arch& arch_;
  std::deque<Move> work_;
  std::unordered_set<uint64_t> seen_;
  std::vector<Range> data_;
  std::optional<Rule> found_;
  std::optional<Rule> joined_;
  std::optional<Rule> doubtful_;
};

}  // namespace

std::vector<Rule> rules_to_return(Code& code, Functions& functions, const Trace* known, CodePointer start,
                                  bool after_call) {
  return ReturnSearch(code, functions, known).run(start, after_call);
}

}  // namespace pmp
