#include "run/remark.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pmp {
namespace {

constexpr auto kRemarkCodes = std::to_array<std::string_view>({
#define REMARK(code) #code,
#include "run/remarks.def"
#undef REMARK
});

}  // namespace

std::string Remark::encode() const {
  std::string line(kRemarkCodes[code]);
  for (const std::string& detail : details) line += '|' + escape_each(detail, "|", [](char) { return "\\x7c"; });
  return line;
}

std::optional<Remark> Remark::decode(std::string_view line) {
  const std::string_view name = cut(line, '|').first;
  const auto* const found = std::find(kRemarkCodes.begin(), kRemarkCodes.end(), name);
  if (found == kRemarkCodes.end()) return std::nullopt;
  Remark remark(static_cast<Code>(found - kRemarkCodes.begin()));
  for (line.remove_prefix(name.size()); !line.empty(); line.remove_prefix(1 + remark.details.back().size())) {
    remark.details.emplace_back(cut(line.substr(1), '|').first);
  }
  return remark;
}

}  // namespace pmp
