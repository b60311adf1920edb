#include "feedback/counts.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "feedback/blocks.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

/// A count of this much is one sample for each instruction.
constexpr double kCountsPerSample = 1000;
/// What a block is given if it is known to have run but has no sample: the mean of Jeffreys' prior.
constexpr double kUnseenSamples = 0.5;

/// Clang packs numbers into a discriminator: first the block's own, then how many copies of it unrolling has merged.
/// Each takes one bit if it is 0, seven if it is below 32, and else fourteen.
uint32_t take_component(uint32_t& packed) {
  const uint32_t bits = packed >> 1;
  if ((std::exchange(packed, bits) & 1) != 0) return 0;
  const bool wide = (bits & 0x20) != 0;
  packed >>= wide ? 13 : 6;
  return (bits & 0x1f) | (wide ? bits >> 1 & 0xfe0 : 0);
}

/// The compiler that has built a function, as far as its discriminators are concerned.
enum class Producer : uint8_t {
  clang,
  newer_gcc,  ///< From version 13 on, GCC looks counts up by discriminator.
  other,
};

/// GCC calls itself "GNU C++17 14.2.0 -O2".
Producer producer_named(std::string_view text) {
  if (contains(text, "clang")) return Producer::clang;
  const std::vector<std::string_view> words = split(text, ' ');
  const bool is_newer_gcc = words.size() > 2 && words[0] == "GNU" && parse_integer(cut(words[2], '.').first) >= 13U;
  return is_newer_gcc ? Producer::newer_gcc : Producer::other;
}

uint64_t to_count(double frequency) { return static_cast<uint64_t>(std::llround(frequency * kCountsPerSample)); }

class FunctionCounter {
 public:
  FunctionCounter(Binary& binary, const ModuleSamples& samples, Compiler compiler)
      : binary_(binary), samples_(samples), compiler_(compiler), arch_(binary.code().arch()) {}

  void estimate(const SymbolTable::Symbol& symbol) {
    Function function{list_instructions(binary_.code(), symbol)};
    if (function.listing.empty()) return;
    Blocks blocks(binary_.code(), function.listing);
    std::set<size_t> known_to_run{0};
    for (size_t i = 0; i < function.listing.size(); ++i) {
      const size_t block = blocks.block_of[i];
      if (block == FlowGraph::kOutside) continue;
      const Range bytes = bytes_of(function.listing[i]);
      for (auto at = samples_.own.lower_bound(bytes.start); at != samples_.own.end() && at->first < bytes.end; ++at)
        blocks.graph.blocks[block].samples += at->second;
      if (callees_at(bytes) != nullptr) known_to_run.insert(block);
    }
    for (const size_t block : known_to_run)
      blocks.graph.blocks[block].samples = std::max(blocks.graph.blocks[block].samples, kUnseenSamples);
    const Frequencies frequencies = estimate_frequencies(blocks.graph);
    for (const size_t block : blocks.block_of)
      function.frequencies.push_back(block == FlowGraph::kOutside ? 0 : frequencies.blocks[block]);
    function.entry = frequencies.entry;
    for (auto at = samples_.own.lower_bound(symbol.range.start);
         at != samples_.own.end() && at->first < symbol.range.end; ++at) {
      function.samples += at->second;
    }
    functions_[&symbol] = std::move(function);
  }

  void add_to(SampleProfile& profile) {
    for (const auto& [symbol, function] : functions_) {
      const Producer producer = producer_named(binary_.dwarf()->producer_at({symbol->range.start}));
      SampleProfile own;
      for (size_t i = 0; i < function.listing.size(); ++i) {
        if (!function.listing[i].instruction.padding)
          count(function.listing[i], function.frequencies[i], producer, own);
      }
      for (auto& [name, counts] : own) {
        if (!is_part(symbol->name) || !profile.contains(name))
          counts.entries = std::max<uint64_t>(to_count(function.entry), 1);
        profile[name].add(counts);
      }
    }
  }

 private:
  struct Function {
    std::vector<ListedInstruction> listing;
    std::vector<double> frequencies;  ///< Of each instruction.
    double entry = 0;
    double samples = 0;
  };

  Range bytes_of(const ListedInstruction& each) const {
    return {arch_.untagged(each.address), arch_.untagged(each.address) + each.instruction.size};
  }

  const std::map<uint64_t, double>* callees_at(Range bytes) const {
    const auto call = samples_.calls.lower_bound(bytes.start);
    return call != samples_.calls.end() && call->first < bytes.end ? &call->second : nullptr;
  }

  std::optional<LinePlace> place_of(const SourceFrame& frame, Producer producer) const {
    if (frame.symbol.empty() || frame.declared_line == 0 || frame.line < frame.declared_line ||
        frame.line - frame.declared_line > UINT16_MAX) {
      return std::nullopt;
    }
    // One compiler's discriminators mean nothing to another.
    uint32_t packed = frame.discriminator;
    const uint32_t discriminator = producer == Producer::clang && compiler_ == Compiler::clang ? take_component(packed)
                                   : producer == Producer::newer_gcc && compiler_ == Compiler::gcc ? packed
                                                                                                   : 0;
    return LinePlace{static_cast<uint16_t>(frame.line - frame.declared_line), static_cast<uint16_t>(discriminator)};
  }

  /// The share of an indirect call that goes to each callee. The samples under the call say how long each took, so
  /// they are divided by the time of one call.
  std::map<std::string, double> shares_of(const std::map<uint64_t, double>& callees) {
    std::map<std::string, double> shares;
    double all = 0;
    for (const auto& [address, samples] : callees) {
      const auto callee = functions_.find(binary_.module().symbols().covering({address}));
      if (callee == functions_.end()) continue;
      const std::string symbol = binary_.symbol_entered_at(callee->first->range.start);
      if (symbol.empty() || !samples_.own.contains(address)) continue;
      const double calls = ratio(samples * callee->second.entry, callee->second.samples);
      shares[symbol] += calls;
      all += calls;
    }
    for (auto& [symbol, share] : shares) share = ratio(share, all);
    return shares;
  }

  void count(const ListedInstruction& each, double frequency, Producer producer, SampleProfile& own) {
    const std::vector<SourceFrame> frames = binary_.frames_at(arch_.untagged(each.address));
    if (frames.empty() || !std::all_of(frames.begin(), frames.end(),
                                       [&](const SourceFrame& frame) { return place_of(frame, producer); })) {
      return;
    }
    InstanceCounts* instance = &own[frames.back().symbol];
    for (size_t i = frames.size() - 1; i > 0; --i)
      instance = &instance->inlined[{*place_of(frames[i], producer), frames[i - 1].symbol}];
    uint32_t packed = producer == Producer::clang ? frames[0].discriminator : 0;
    take_component(packed);
    // A line ran as often as the most frequent of its instructions.
    InstanceCounts::Line& line = instance->lines[*place_of(frames[0], producer)];
    line.count = std::max(line.count, to_count(frequency * std::max(take_component(packed), 1U)));

    const Instruction& instruction = each.instruction;
    const bool tail_call = instruction.flow == Instruction::Flow::jump && instruction.condition == Instruction::kAlways;
    std::map<std::string, double> shares;
    if (instruction.target && (tail_call || instruction.flow == Instruction::Flow::call)) {
      const std::string callee = binary_.symbol_entered_at(*instruction.target);
      if (!tail_call || callee != frames.back().symbol) shares[callee] = 1;
    } else if (const auto* callees = callees_at(bytes_of(each))) {
      shares = shares_of(*callees);
    }
    for (const auto& [callee, share] : shares) {
      if (!callee.empty() && to_count(frequency * share) > 0) line.callees[callee] += to_count(frequency * share);
    }
  }

  Binary& binary_;
  const ModuleSamples& samples_;
  Compiler compiler_;
  const Arch& arch_;
  /// Symbols lie in a vector, so this is in the order of their addresses.
  std::map<const SymbolTable::Symbol*, Function> functions_;
};

}  // namespace

void add_counts(Binary& binary, const ModuleSamples& samples, Compiler compiler, SampleProfile& profile) {
  std::set<const SymbolTable::Symbol*> symbols;
  for (const auto& [address, weight] : samples.own) symbols.insert(binary.module().symbols().covering({address}));
  for (const auto& [address, callees] : samples.calls) symbols.insert(binary.module().symbols().covering({address}));
  symbols.erase(nullptr);
  FunctionCounter counter(binary, samples, compiler);
  for (const SymbolTable::Symbol* symbol : symbols) counter.estimate(*symbol);
  counter.add_to(profile);
}

}  // namespace pmp
