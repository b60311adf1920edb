#include "image/go_table.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace pmp {

GoTable::GoTable(const ElfFile& file) : table_(file.section(".gopclntab")), order_(file.head().arch->byte_order) {
  constexpr uint64_t kMagicOf18 = 0xfffffff0;
  constexpr uint64_t kMagicOf20 = 0xfffffff1;
  if (table_.empty()) table_ = file.section(".data.rel.ro.gopclntab");
  has_start_lines_ = number_at(0) == kMagicOf20;
  if (number_at(0) != kMagicOf18 && !has_start_lines_) return;
  const size_t word = file.head().arch->word_size;
  const auto in_header = [&](uint64_t index) { return number_at(8 + index * word, word); };
  count_ = std::min<uint64_t>(in_header(0), table_.size() / 8);
  // In a position-independent program, the loader fills that in.
  text_ = in_header(2) != 0 ? in_header(2) : file.section_address(".text").value_or(0);
  names_ = in_header(3);
  units_ = in_header(4);
  files_ = in_header(5);
  series_ = in_header(6);
  functions_ = in_header(7);
}

uint64_t GoTable::number_at(uint64_t offset, size_t size) const {
  return offset <= table_.size() && size <= table_.size() - offset ? load_number(&table_[offset], size, order_) : 0;
}

std::string_view GoTable::name_of(uint64_t function) const {
  return c_string_at(table_, names_ + number_at(record_of(function) + 4));
}

std::vector<ElfSymbol> GoTable::functions() const {
  std::vector<ElfSymbol> symbols;
  for (uint64_t i = 0; i < count_; ++i) {
    if (start_of(i + 1) > start_of(i) && !name_of(i).empty())
      symbols.push_back({start_of(i), start_of(i + 1) - start_of(i), name_of(i)});
  }
  return symbols;
}

std::optional<int64_t> GoTable::value_in(uint64_t series, uint64_t offset) const {
  if (series == 0 || series_ + series >= table_.size()) return std::nullopt;
  const uint64_t instruction_size = number_at(6, 1);
  ByteCursor in(table_.substr(series_ + series));
  uint64_t value = UINT64_MAX;
  try {
    for (uint64_t end = 0;;) {
      const int64_t change = in.signed_varint();
      if (change == 0 && end != 0) return std::nullopt;
      value += static_cast<uint64_t>(change);
      end += in.varint() * instruction_size;
      if (offset < end) return static_cast<int64_t>(value);
    }
  } catch (const FormatError&) {
    return std::nullopt;
  }
}

std::optional<GoTable::Entry> GoTable::at(FileAddress address) const {
  if (count_ == 0 || address.value < start_of(0) || address.value >= start_of(count_)) return std::nullopt;
  uint64_t function = 0;
  for (uint64_t beyond = count_; beyond - function > 1;) {
    const uint64_t middle = (function + beyond) / 2;
    (start_of(middle) <= address.value ? function : beyond) = middle;
  }
  // A record has: start, name, arguments, deferred calls, then the series of frame size, file and line, a count, its
  // unit's first file, from Go 1.20 its first line, and a byte each for its kind and its flags.
  const uint64_t record = record_of(function);
  const auto value = [&](uint64_t field) {
    return value_in(number_at(record + 4 * field), address.value - start_of(function));
  };
  const uint64_t flags = number_at(record + (has_start_lines_ ? 41 : 37), 1);
  Entry entry{name_of(function),
              "",
              static_cast<uint32_t>(value(6).value_or(0)),
              value(4),
              (flags & 1) != 0,
              (flags & 2) != 0,
              (flags & 4) != 0,
              {start_of(function)}};
  entry.start_line = has_start_lines_ ? number_at(record + 36) : value_in(number_at(record + 24), 0).value_or(0);
  if (const auto file = value(5))
    entry.file =
        c_string_at(table_, files_ + number_at(units_ + 4 * (number_at(record + 32) + static_cast<uint64_t>(*file))));
  return entry;
}

}  // namespace pmp
