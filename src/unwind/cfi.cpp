#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <span>

namespace pmp {
namespace {

using Row = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

Row row_at(Dwarf_CFI* table, FileAddress address) {
  Dwarf_Frame* row = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address.value, &row) != 0) row = nullptr;
  return {row, &std::free};
}

Place add_expression(Rule& rule, std::span<const Dwarf_Op> ops, bool is_value) {
  Expression& expression = rule.expressions.emplace_back();
  for (const Dwarf_Op& op : ops) expression.push_back({op.atom, op.number, op.number2});
  return {is_value ? Place::Kind::expression : Place::Kind::expression_memory, kNoRegister,
          static_cast<int32_t>(rule.expressions.size() - 1)};
}

Reg general_register(uint64_t number) { return number < kRegisterCount ? static_cast<Reg>(number) : kNoRegister; }

/// Nothing where the row does not say, which libdw reports as "undefined" or "same value" by tables of its own.
std::optional<Place> place_of(Dwarf_Frame* row, int column, Rule& rule, bool& undefined) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* first = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(row, column, room.data(), &first, &count) != 0) return Place{};
  undefined = count == 0 && first != nullptr;
  if (count == 0) return std::nullopt;
  std::span<const Dwarf_Op> ops(first, count);
  const bool is_value = ops.back().atom == DW_OP_stack_value;
  if (is_value) ops = ops.first(count - 1);
  if (ops.size() == 1 && ops[0].atom == DW_OP_regx) return Place::value(general_register(ops[0].number));
  const bool offset = ops.size() == 2 && ops[1].atom == DW_OP_plus_uconst;
  if ((ops.size() == 1 || offset) && ops[0].atom == DW_OP_call_frame_cfa) {
    const int64_t amount = offset ? static_cast<int64_t>(ops[1].number) : 0;
    return is_value ? Place::value(kCfa, amount) : Place::memory(kCfa, amount);
  }
  return add_expression(rule, ops, is_value);
}

std::optional<Rule> translate(const Row& row, const Arch& arch) {
  if (!row) return std::nullopt;
  Rule rule;
  rule.source = Rule::Source::cfi;
  const int return_column = dwarf_frame_info(row.get(), nullptr, nullptr, &rule.interrupted);
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  if (return_column < 0 || dwarf_frame_cfa(row.get(), &ops, &count) != 0 || count == 0) return std::nullopt;
  rule.cfa = count == 1 && ops->atom == DW_OP_bregx
                 ? Place::value(general_register(ops->number), static_cast<int64_t>(ops->number2))
                 : add_expression(rule, {ops, count}, true);

  bool undefined = false;
  const auto return_address = place_of(row.get(), return_column, rule, undefined);
  rule.return_address = return_address.value_or(Place::value(general_register(static_cast<uint64_t>(return_column))));
  // Hand-written code may return through a register that libdw takes as undefined merely for not being mentioned.
  const bool is_usual_link = return_column == arch.link && !arch.link_is_undefined_by_default;
  rule.outermost = undefined && (arch.call_pushes_return_address() || is_usual_link);

  // libdw 0.188's defaults call rbx and r9 undefined, so "undefined" is believed only of the return address.
  const RegisterSet wanted = rule.interrupted ? ~RegisterSet{0} : arch.callee_saved | bit(arch.sp);
  for (Reg reg = 0; reg < arch.register_names.count(); ++reg) {
    if ((wanted & bit(reg)) == 0) continue;
    const auto place = place_of(row.get(), reg, rule, undefined);
    if (place && (reg != arch.sp || *place != Place::value(kCfa))) rule.saved.push_back({reg, *place});
  }
  return rule;
}

}  // namespace

CfiTables::CfiTables(Module& module, const Arch& arch) : module_(module), arch_(arch) {
  if (module.binary() != nullptr) eh_frame_ = dwarf_getcfi_elf(module.binary()->elf());
}

CfiTables::~CfiTables() { dwarf_cfi_end(eh_frame_); }

std::optional<Rule> CfiTables::rule_at(FileAddress address) {
  if (auto rule = translate(row_at(eh_frame_, address), arch_)) return rule;
  const ElfFile* debug = module_.debug();
  if (debug == nullptr || (!debug->has_section(".debug_frame") && !debug->has_section(".zdebug_frame")))
    return std::nullopt;
  Dwarf* dwarf = module_.dwarf();
  if (dwarf != nullptr && !std::exchange(tidied_, true)) void_dropped_entries(*debug);
  return translate(row_at(dwarf_getcfi(dwarf), address), arch_);
}

/// The entries of functions that the linker dropped stay behind at address 0, where they can reach over real code,
/// and libdw takes the first that covers an address. It passes over empty ones, so these are made empty in libelf's
/// copy of the section, which libdw has decompressed by now.
void CfiTables::void_dropped_entries(const ElfFile& debug) {
  const ByteView table = debug.section(debug.has_section(".debug_frame") ? ".debug_frame" : ".zdebug_frame");
  const SymbolTable::Symbol* at_zero = module_.symbols().starting_at({0});
  const size_t word = arch_.word_size;
  const auto number = [&](uint64_t at, size_t size) { return arch_.load(table.substr(at, size)); };
  for (uint64_t at = 0; at + 8 + 2 * word <= table.size(); at += 4 + number(at, 4)) {
    const bool is_entry = number(at + 4, 4) != UINT32_MAX && number(at, 4) >= 4 + 2 * word;
    const uint64_t size_at = at + 8 + word;
    const bool real = at_zero != nullptr && at_zero->range.end == number(size_at, word);
    if (is_entry && arch_.untagged(number(at + 8, word)) == 0 && !real) {
      std::memset(const_cast<char*>(&table[size_at]), 0, word);
    }
  }
}

const std::vector<uint64_t>& CfiTables::function_starts() {
  if (starts_) return *starts_;
  std::vector<uint64_t>& starts = starts_.emplace();
  ElfFile* binary = module_.binary();
  if (binary == nullptr) return starts;
  // .eh_frame_hdr as every linker writes it: four bytes of encodings, a pointer, a count, then (start, entry) pairs.
  constexpr ByteView kUsualEncodings = "\x01\x1b\x03\x3b";
  for (const Segment& segment : binary->head().segments) {
    if (segment.type != PT_GNU_EH_FRAME || !binary->bytes_at({segment.address}).starts_with(kUsualEncodings)) continue;
    for (uint64_t at = 12; at + 8 <= segment.file_size; at += 8) {
      const ByteView pair = binary->bytes_at({segment.address + at});
      if (pair.size() < 8) break;
      starts.push_back(offset_by(segment.address, sign_extend(arch_.load(pair.substr(0, 4)), 32)));
    }
  }
  std::sort(starts.begin(), starts.end());
  return starts;
}

std::optional<uint64_t> CfiTables::function_start(FileAddress address) {
  const std::vector<uint64_t>& starts = function_starts();
  const auto after = std::upper_bound(starts.begin(), starts.end(), address.value);
  if (after == starts.begin() || !row_at(eh_frame_, address)) return std::nullopt;
  return *(after - 1);
}

}  // namespace pmp
