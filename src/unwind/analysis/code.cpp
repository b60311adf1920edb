#include "unwind/analysis/code.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/text.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

/// Functions of the C and C++ run-time libraries that are declared never to return.
bool is_declared_noreturn(std::string_view name) {
  static const std::vector<std::string_view> names = split(
      "abort exit _exit _Exit quick_exit __assert_fail __assert_perror_fail __stack_chk_fail __stack_chk_fail_local "
      "__chk_fail __fortify_fail __libc_fatal longjmp _longjmp siglongjmp __longjmp_chk pthread_exit thrd_exit "
      "__pthread_unwind_next err errx verr verrx __libc_start_main __cxa_throw __cxa_rethrow __cxa_bad_cast "
      "__cxa_bad_typeid __cxa_call_unexpected __cxa_throw_bad_array_new_length __cxa_end_cleanup _Unwind_Resume "
      "_ZSt9terminatev _dl_signal_error _dl_signal_exception _dl_fatal_printf",
      ' ');
  return std::find(names.begin(), names.end(), name) != names.end() ||
         (name.starts_with("_ZSt") && contains(name, "__throw_"));
}

bool any_contains(const std::vector<Range>& ranges, uint64_t address) {
  return std::any_of(ranges.begin(), ranges.end(), [&](const Range& range) { return range.contains(address); });
}

uint8_t advance_if_then(uint8_t state) {
  return (state & 7) == 0 ? 0 : static_cast<uint8_t>((state & 0xe0) | (state << 1 & 0x1f));
}

}  // namespace

Code::Code(Module& module, const Arch& arch)
    : module_(module), arch_(arch), set_(instruction_set_of(arch)), decoder_(set_.make_decoder()) {
  if (module.binary() == nullptr) return;
  ranges_ = module.binary()->code_ranges();
  plts_ = module.binary()->code_ranges("plt");
}

ByteView Code::bytes_at(uint64_t address) const {
  return any_contains(ranges_, address) ? module_.binary()->bytes_at({address}) : ByteView();
}

bool Code::in_plt(CodePointer address) const { return any_contains(plts_, address); }

const Instruction* Code::at(CodePointer address) {
  const auto [entry, fresh] = instructions_.try_emplace(address);
  if (fresh) {
    const ByteView bytes = bytes_at(arch_.untagged(address));
    const ByteView before =
        set_.look_back == 0 ? "" : bytes_at(arch_.untagged(address) - set_.look_back).substr(0, set_.look_back);
    if (!bytes.empty()) entry->second = decoder_->decode(before, bytes, address);
  }
  return entry->second ? &*entry->second : nullptr;
}

void Code::forget_instructions() {
  constexpr size_t kKeep = 50'000;
  if (instructions_.size() > kKeep) instructions_.clear();
}

std::vector<Move> Code::moves(const Position& from, const Instruction& instruction, const Machine& machine) {
  const uint8_t condition = from.if_then != 0 ? from.if_then >> 4 : instruction.condition;
  Position next{from.address + instruction.size,
                instruction.if_then != 0 ? instruction.if_then : advance_if_then(from.if_then)};
  std::vector<Move> moves;
  if (condition == Instruction::kAlways) {
    add_taken(next, instruction, machine, moves);
    return moves;
  }
  // `popeq {r4, lr}; beq f` happen together or not at all.
  const bool paired = condition < Instruction::kAlways && instruction.flow == Flow::next;
  if (condition == Instruction::kSomeCondition || from.assumed != (condition ^ 1)) {
    next.assumed = paired ? condition : Instruction::kAlways;
    add_taken(next, instruction, machine, moves);
  }
  if (from.assumed != condition) {
    next.assumed = paired ? condition ^ 1 : Instruction::kAlways;
    moves.push_back({Move::Kind::step, next, machine});
    if (instruction.has_effects_if_not_taken) moves.back().machine.execute(instruction);
  }
  return moves;
}

void Code::add_taken(const Position& next, const Instruction& instruction, Machine machine, std::vector<Move>& moves) {
  machine.execute(instruction);
  std::optional<CodePointer> target = instruction.target;
  const Symbolic computed = machine[kBranchTarget];
  if (!target && computed.kind == Symbolic::Kind::constant) {
    target = static_cast<uint64_t>(computed.amount) & arch_.word_mask();
  }
  switch (instruction.flow) {
    case Flow::next:
    case Flow::syscall: moves.push_back({Move::Kind::step, next, std::move(machine)}); break;
    case Flow::trap: break;
    case Flow::table:
      for (const CodePointer address : instruction.cases) moves.push_back({Move::Kind::branch, {address}, machine});
      break;
    case Flow::ret: moves.push_back({Move::Kind::ret, {}, std::move(machine)}); break;
    case Flow::jump:
      moves.push_back({target ? Move::Kind::branch : Move::Kind::indirect, {target.value_or(0)}, std::move(machine)});
      break;
    case Flow::call: {
      const std::optional<uint16_t> popped = target ? returns(*target) : 0;
      if (!popped || (!target && is_declared_noreturn(import_in(computed)))) break;
      machine.return_from_call(*popped);
      moves.push_back({Move::Kind::call, next, std::move(machine)});
    }
  }
}

std::optional<CodePointer> Code::call_before(CodePointer return_address) {
  for (const uint8_t size : set_.call_sizes) {
    const Instruction* instruction = at(return_address - size);
    if (instruction == nullptr || instruction->flow != Flow::call || instruction->size != size) continue;
    if (!instruction->target || any_contains(ranges_, *instruction->target)) return return_address - size;
  }
  return std::nullopt;
}

std::optional<CodePointer> Code::call_target(CodePointer call) {
  const Instruction* instruction = at(call);
  return instruction == nullptr ? std::nullopt : instruction->target;
}

std::string_view Code::import_in(const Symbolic& target) {
  if (target.kind != Symbolic::Kind::loaded || target.base != kNoRegister) return {};
  if (!imports_) imports_ = module_.binary()->imports();
  const auto found = imports_->find(static_cast<uint64_t>(target.offset));
  return found == imports_->end() ? "" : found->second;
}

std::string_view Code::import_at(CodePointer address) {
  constexpr int kLongestEntry = 6;
  if (!in_plt(address)) return {};
  Machine machine(arch_);
  const auto table = module_.binary()->section_address(".got.plt");
  const uint64_t base = table.value_or(module_.binary()->section_address(".got").value_or(0));
  machine.set(set_.plt.got_register, {Symbolic::Kind::constant, kNoRegister, 0, static_cast<int64_t>(base)});
  for (int i = 0; i < kLongestEntry; ++i) {
    const Instruction* instruction = at(address);
    if (instruction == nullptr) break;
    machine.execute(*instruction);
    if (instruction->flow != Flow::next && !instruction->target) return import_in(machine[kBranchTarget]);
    address = instruction->target.value_or(address + instruction->size);
  }
  return {};
}

bool Code::starts_sized_symbol(CodePointer address) const {
  const SymbolTable::Symbol* symbol = module_.symbols().starting_at({arch_.untagged(address)});
  return symbol != nullptr && !symbol->range.empty();
}

std::optional<uint16_t> Code::returns(CodePointer target) {
  constexpr int kMaxDepth = 6;
  if (const auto known = returns_.find(target); known != returns_.end()) return known->second;
  const SymbolTable::Symbol* symbol = module_.symbols().starting_at({arch_.untagged(target)});
  if (is_declared_noreturn(symbol == nullptr ? import_at(target) : symbol->name))
    return returns_[target] = std::nullopt;
  if (search_depth_ == kMaxDepth) return 0;
  returns_[target] = 0;  // For recursion.
  if (in_plt(target)) return 0;
  ++search_depth_;
  const auto result = search_for_return(target);
  --search_depth_;
  return returns_[target] = result;
}

std::optional<uint16_t> Code::search_for_return(CodePointer start) {
  constexpr size_t kMaxInstructions = 600;
  // Ways without calls come first, so most functions are settled without a look at their callees.
  struct Item {
    CodePointer address;
    std::optional<CodePointer> after_call_to;
  };
  std::deque<Item> work{{start, std::nullopt}};
  std::unordered_set<CodePointer> seen;
  while (!work.empty()) {
    const auto [address, callee] = work.front();
    work.pop_front();
    if ((callee && !returns(*callee)) || !seen.insert(address).second) continue;
    if (in_plt(address) && !returns(address)) continue;
    const Instruction* instruction = at(address);
    if (instruction == nullptr || seen.size() > kMaxInstructions || in_plt(address)) return 0;
    const Flow flow = instruction->flow;
    if (flow == Flow::ret || (flow == Flow::jump && !instruction->target)) return instruction->pops;
    const CodePointer next = address + instruction->size;
    if (flow == Flow::jump) work.push_front({*instruction->target, std::nullopt});
    for (const CodePointer target : instruction->cases) work.push_front({target, std::nullopt});
    if (flow == Flow::next || flow == Flow::syscall || instruction->condition != Instruction::kAlways) {
      work.push_front({next, std::nullopt});
    } else if (flow == Flow::call) {
      work.push_back({next, instruction->target});
    }
    // Whatever ends an IT block may be skipped.
    CodePointer skipped = next;
    for (uint8_t state = instruction->if_then; state != 0 && at(skipped) != nullptr; state = advance_if_then(state)) {
      skipped += at(skipped)->size;
    }
    if (skipped != next) work.push_front({skipped, std::nullopt});
  }
  return std::nullopt;
}

std::optional<Machine> Code::run_to_syscall(CodePointer address, int limit) {
  Machine machine(arch_);
  for (int i = 0; i <= limit; ++i) {
    const Instruction* instruction = at(address);
    if (instruction != nullptr && instruction->flow == Flow::syscall) return machine;
    if (instruction == nullptr) break;
    const ByteView vdso_call = set_.syscall_through_vdso;
    if (i > 0 && !vdso_call.empty() && bytes_at(address).starts_with(vdso_call)) return machine;
    if (instruction->flow != Flow::next) break;
    machine.execute(*instruction);
    address += instruction->size;
  }
  return std::nullopt;
}

}  // namespace pmp
