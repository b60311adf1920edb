#include "unwind/analysis/functions.h"

#include <algorithm>

namespace pmp {

bool Functions::could_start(CodePointer address) {
  constexpr size_t kBefore = InstructionSet::kBeforeFunction;
  return set_.could_start_function == nullptr ||
         set_.could_start_function(code_.bytes_at(address - kBefore).substr(0, kBefore), address);
}

const std::vector<CodePointer>& Functions::starts() {
  if (starts_) return *starts_;
  std::vector<CodePointer> found;
  for (const Range& range : code_.ranges()) {
    constexpr uint64_t kOverlap = 8;
    for (uint64_t address = range.start; address + kOverlap < range.end;) {
      const ByteView bytes = code_.bytes_at(address).substr(0, range.end - address);
      if (bytes.size() <= kOverlap) break;
      set_.find_call_targets(bytes, address, found);
      address += bytes.size() - kOverlap;
    }
  }
  // What looked like a call was none if it goes outside the code or into the middle of a known function.
  std::erase_if(found, [&](CodePointer target) {
    return code_.bytes_at(arch_.untagged(target)).empty() || !could_start(target) ||
           module_.symbols().covering({arch_.untagged(target)}) != nullptr;
  });
  for (const SymbolTable::Symbol& symbol : module_.symbols().all()) {
    found.push_back(symbol.pointer());
  }
  // The tables do not say which instruction set a function is in.
  if (arch_.mode_bit == 0) found.insert(found.end(), cfi_.function_starts().begin(), cfi_.function_starts().end());
  // main() often opens its section, and nothing calls it directly.
  for (const Range& range : code_.ranges()) {
    const bool thumb = arch_.mode_bit != 0 && Trace(code_, range.start | arch_.mode_bit, range.end, [](CodePointer) {
                                                return false;
                                              }).confirmed();
    found.push_back(range.start | (thumb ? arch_.mode_bit : 0));
  }
  if (module_.head().entry != 0) found.push_back(module_.head().entry);
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return starts_.emplace(std::move(found));
}

bool Functions::is_start(CodePointer address) { return std::binary_search(starts().begin(), starts().end(), address); }

std::unique_ptr<Trace> Functions::trace(CodePointer start, uint64_t limit) {
  return std::make_unique<Trace>(code_, start, limit, [this](CodePointer address) { return is_start(address); });
}

Functions::Stretch& Functions::stretch_from(CodePointer start, uint64_t limit) {
  Stretch& stretch = stretches_[start];
  if (stretch.functions.empty() || limit > stretch.limit) {
    stretch = {{}, {}, arch_.untagged(start), limit};
    stretch.functions.push_back(trace(start, limit));
  }
  return stretch;
}

uint64_t Functions::skip_known(const Stretch& stretch, uint64_t address) {
  constexpr size_t kRecent = 16;
  for (const auto* traces : {&stretch.functions, &stretch.fragments}) {
    for (size_t i = traces->size() - std::min(traces->size(), kRecent); i < traces->size(); ++i) {
      if ((*traces)[i]->skip(address) != address) return (*traces)[i]->skip(address);
    }
  }
  const ByteView unit = code_.bytes_at(address).substr(0, set_.alignment);
  const Instruction* instruction = unit.empty() ? nullptr : code_.at(in_mode_of(*stretch.functions.back(), address));
  if (instruction != nullptr && instruction->padding) return address + instruction->size;
  return unit.find_first_not_of('\0') == ByteView::npos ? address + set_.alignment : address;
}

/// Whether `candidate` is more of `function` and not the next one.
bool Functions::continues(const Trace& function, const Trace& candidate, uint64_t limit) const {
  if (candidate.contradicted()) return true;
  // A path that saves the link register is a function of its own. One that merely returns proves less.
  if (candidate.confirmed() && !arch_.call_pushes_return_address() && !function.has_blind_jump()) return false;
  // A case of a switch joins the code around it.
  constexpr uint64_t kReach = 64 << 10;
  const uint64_t first = arch_.untagged(function.start());
  const uint64_t end = std::min(limit, arch_.untagged(candidate.start()) + kReach);
  for (uint64_t address = function.skip(first); address < end;
       address = std::max(function.skip(address), address + set_.alignment)) {
    if (function.instruction_covering(address) && candidate.instruction_covering(address) &&
        !candidate.instruction_covering(first)) {
      return true;
    }
  }
  return !candidate.confirmed() && function.has_blind_jump();
}

void Functions::sweep(Stretch& stretch, uint64_t until) {
  constexpr size_t kMaxTraces = 1000;
  while (stretch.swept <= until && stretch.functions.size() + stretch.fragments.size() < kMaxTraces) {
    const uint64_t address = stretch.swept;
    stretch.swept = skip_known(stretch, address);
    if (stretch.swept != address) continue;
    stretch.swept += set_.alignment;

    const Trace& current = *stretch.functions.back();
    const CodePointer same_mode = in_mode_of(current, address);
    auto candidate = trace(same_mode, stretch.limit);
    if (arch_.mode_bit != 0 && !candidate->confirmed() && address % 4 == 0) {
      auto other_mode = trace(same_mode ^ arch_.mode_bit, stretch.limit);
      if (other_mode->confirmed() && !other_mode->contradicted() && !current.has_blind_jump()) {
        candidate = std::move(other_mode);
      }
    }
    auto& list = continues(current, *candidate, stretch.limit) ? stretch.fragments : stretch.functions;
    list.push_back(std::move(candidate));
  }
}

const Trace* Functions::find_in(Stretch& stretch, uint64_t address) {
  sweep(stretch, address);
  const Trace* nearest = stretch.functions[0].get();
  for (const auto& function : stretch.functions) {
    if (arch_.untagged(function->start()) <= address) nearest = function.get();
  }
  if (nearest->instruction_covering(address)) return nearest;
  // Code that nothing reaches is behind a computed jump, and so in a function that is known to be one.
  const Trace* confirmed = nullptr;
  for (const auto& function : stretch.functions) {
    if (function->instruction_covering(address)) return function.get();
    if (arch_.untagged(function->start()) <= address && function->confirmed()) confirmed = function.get();
  }
  return confirmed != nullptr && confirmed->has_blind_jump() && !nearest->has_frame() ? confirmed : nearest;
}

const Trace* Functions::around(uint64_t address) {
  if (code_.bytes_at(address).empty()) return nullptr;
  if (const SymbolTable::Symbol* symbol = module_.symbols().covering({address})) {
    return stretch_from(symbol->pointer(), symbol->range.end).functions[0].get();
  }
  const auto after = std::upper_bound(starts().begin(), starts().end(), address | arch_.mode_bit);
  const uint64_t limit = after == starts().end() ? UINT64_MAX : arch_.untagged(*after);
  // Data can look like a call. So a start that its own code contradicts is passed over, and one that its code does
  // not confirm gives way to an earlier function that runs through here.
  constexpr int kMaxFalseStarts = 8;
  // The sweep takes every address, and the start before may be in a section that lies gigabytes away.
  constexpr uint64_t kLongestStretch = 4 << 20;
  const Trace* doubtful = nullptr;
  auto start = after;
  for (int i = 0; i < kMaxFalseStarts && start != starts().begin(); ++i) {
    const FileAddress place{arch_.untagged(*--start)};
    if (address - place.value > kLongestStretch) break;
    Stretch& stretch = stretch_from(*start, limit);
    const bool certain = module_.symbols().starting_at(place) != nullptr || cfi_.function_start(place) == place.value;
    if (stretch.functions[0]->contradicted() && !certain) continue;
    const Trace* function = find_in(stretch, address);
    const bool reaches = function->instruction_covering(address).has_value();
    if (doubtful == nullptr && (certain || function->confirmed() || stretch.functions[0]->confirmed())) return function;
    if (doubtful == nullptr || (reaches && function->start() < doubtful->start())) doubtful = function;
    if (function->confirmed() && function->has_blind_jump() && !doubtful->has_frame() &&
        !doubtful->instruction_covering(address))
      return function;
    if (certain) break;
  }
  return doubtful;
}

std::optional<uint64_t> Functions::start_of(uint64_t address) {
  if (const SymbolTable::Symbol* symbol = module_.symbols().covering({address})) return symbol->range.start;
  if (const auto start = cfi_.function_start({address})) return start;
  const Trace* function = around(address);
  if (function == nullptr) return std::nullopt;
  // The function before is not ours merely for being before.
  const uint64_t start = arch_.untagged(function->start());
  const SymbolTable::Symbol* symbol = module_.symbols().starting_at({start});
  return symbol != nullptr && !symbol->range.empty() ? std::optional(symbol->range.end) : start;
}

}  // namespace pmp
