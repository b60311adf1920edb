#include "symbols/perf_map.h"

#include "base/text.h"

namespace pmp {
namespace {

std::optional<uint64_t> parse_hex(std::string_view text) {
  return parse_integer(text.starts_with("0x") ? text.substr(2) : text, 16);
}

}  // namespace

void PerfMap::read_more(const Fd& file, uint64_t offset) {
  const uint64_t size = file.size().value_or(0);
  if (size <= offset) return;
  Bytes text = file.read_at(offset, std::min<uint64_t>(size - offset, kMaxTextFile - consumed_));
  text.resize(text.rfind('\n') + 1);  // The last line may be half written.
  consumed_ += text.size();
  for (const std::string_view line : split(text, '\n')) {
    const auto [first, rest] = cut(line, ' ');
    const auto [second, name] = cut(rest, ' ');
    const auto start = parse_hex(first);
    const auto length = parse_hex(second);
    if (!start || !length || *start + *length <= *start) continue;
    entries_.erase(entries_.lower_bound(*start), entries_.lower_bound(*start + *length));
    entries_[*start] = {*start + *length, std::string(trim(name))};
  }
}

std::string PerfMap::name_at(Address address) const {
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin() || std::prev(after)->second.end <= address) return {};
  return std::prev(after)->second.name;
}

}  // namespace pmp
