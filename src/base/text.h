#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace pmp {

/// Splits at every separator and drops the empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The text before and after the first separator. Without one, all is before.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view base_name(std::string_view path);
std::string_view directory_name(std::string_view path);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// `text` with what `escape` makes of each byte that is one of `special`.
template <typename Escape>
std::string escape_each(std::string_view text, std::string_view special, const Escape& escape) {
  std::string result;
  for (const char byte : text) {
    special.find(byte) == std::string_view::npos ? result += byte : result += escape(byte);
  }
  return result;
}

/// One word for a POSIX shell, in single quotes.
std::string shell_quoted(std::string_view word);

/// Parses the whole text, or gives nothing.
template <typename Integer = uint64_t>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return value;
}

std::string to_hex(ByteView bytes);
std::optional<Bytes> from_hex(std::string_view text);

/// Makes an untrusted name harmless: valid UTF-8 in which control characters, direction overrides and stray bytes
/// are spelled `\xNN`. Applying it twice changes nothing.
std::string printable(std::string_view text);
/// The number of code points in valid UTF-8.
size_t display_width(std::string_view text);
/// The first `count` code points of valid UTF-8.
std::string_view first_letters(std::string_view text, size_t count);
/// Shortens valid UTF-8 to `width` code points by cutting out its middle.
std::string abbreviate(std::string_view text, size_t width);

/// "1 sample", "2,000 samples".
std::string plural(uint64_t count, std::string_view noun);
std::string with_commas(uint64_t number);

/// The text from `offset` up to the next zero byte. Empty if `offset` is beyond the table.
inline std::string_view c_string_at(std::string_view table, uint64_t offset) {
  return offset < table.size() ? cut(table.substr(static_cast<size_t>(offset)), '\0').first : std::string_view();
}

}  // namespace pmp
