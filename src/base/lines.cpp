#include <iconv.h>

#include <algorithm>
#include <memory>
#include "base/error.h"
#include "base/lines.h"
#include "base/text.h"

namespace pmp {
namespace {

using namespace std::string_view_literals;

const char* wide_encoding_of(ByteView bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return "UTF-16";
  if (bytes.size() < 4 || bytes.size() % 2 != 0) return nullptr;
  // Without a mark, the zeros of the first two characters tell.
  if (bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return "UTF-16LE";
  return bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0 ? "UTF-16BE" : nullptr;
}

/// Also what editors, pasting and the joining of files leave around a line.
std::string_view without_margins(std::string_view line) {
  for (size_t size = 0; size != line.size();) {
    size = line.size();
    line = trim(line);
    for (const std::string_view mark : {"\xef\xbb\xbf"sv, "\xc2\xa0"sv, "\x1a"sv, "\f"sv}) {
      if (line.starts_with(mark)) line.remove_prefix(mark.size());
      if (line.ends_with(mark)) line.remove_suffix(mark.size());
    }
  }
  return line;
}

}  // namespace

std::optional<std::string> from_utf16(ByteView bytes) {
  const char* encoding = wide_encoding_of(bytes);
  if (encoding == nullptr) return std::nullopt;
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    fail<FormatError>("this system can't convert {}; save it as UTF-8", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> guard(converter, iconv_close);
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  if (iconv(converter, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1)) {
    fail<FormatError>("line {} is not valid {}; save it again as UTF-8", std::count(text.data(), out, '\n') + 1,
                      encoding);
  }
  text.resize(text.size() - out_left);
  return text;
}

bool Lines::next() {
  while (!rest_.empty()) {
    const auto end = std::find_if(rest_.begin(), rest_.end(), [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line = rest_.substr(0, static_cast<size_t>(end - rest_.begin()));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(rest_.size(), 1));
    ++number_;
    indented_ = line.starts_with(' ') || line.starts_with('\t');
    line_ = without_margins(line);
    if (!line_.empty()) return true;
  }
  return false;
}

std::string Lines::describe() const {
  constexpr size_t kShown = 50;
  constexpr size_t kEdge = 4 * kShown;  // In bytes, of which a letter has at most four.
  const std::string edges = line_.size() <= 2 * kEdge
                                ? std::string(line_)
                                : fmt::format("{}{}", line_.substr(0, kEdge), line_.substr(line_.size() - kEdge));
  return fmt::format("line {} ('{}')", number_, abbreviate(printable(edges), kShown));
}

}  // namespace pmp
