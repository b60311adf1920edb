#include "profile/import/import.h"

#include <algorithm>

#include "base/error.h"
#include "base/lines.h"
#include "profile/gzip.h"
#include "profile/import/readers.h"
#include "profile/recording_reader.h"

namespace pmp {
namespace {

/// Real profiles shrink to a hundredth at best, and gzip can reach a thousandth.
size_t unpacked_limit(size_t packed) {
  constexpr uint64_t kAlwaysAllowed = 16 << 20;
  constexpr uint64_t kMostExpansion = 200;
  return static_cast<size_t>(std::min<uint64_t>(kAlwaysAllowed + kMostExpansion * packed, kLargestImport));
}

/// Text has few control characters but for white space and colours. Protobuf and programs have many.
bool looks_binary(ByteView bytes) {
  const ByteView start = bytes.substr(0, 4096);
  const auto controls = std::count_if(start.begin(), start.end(), [](char byte) {
    return static_cast<uint8_t>(byte) < ' ' && (byte < '\t' || byte > '\r') && byte != '\x1b' && byte != '\a';
  });
  return controls > 2 && static_cast<size_t>(controls) > start.size() / 16;
}

/// The text without colours and no-break spaces, as copying from a terminal or a web page leaves them, if it has any.
std::optional<std::string> without_styling(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  constexpr std::string_view kSequence = "\x1b[";
  if (!contains(text, kSequence) && !contains(text, kNoBreakSpace)) return std::nullopt;
  std::string plain;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with(kSequence)) {
      length = std::min(text.find_first_not_of("0123456789;?", kSequence.size()), text.size() - 1) + 1;
    } else if (text.starts_with(kNoBreakSpace)) {
      length = kNoBreakSpace.size();
      plain += ' ';
    } else {
      plain += text[0];
    }
    text.remove_prefix(length);
  }
  return plain;
}

void read_any(ByteView bytes, Import& import) {
  if (is_pprof(bytes)) return read_pprof(bytes, import);
  const std::optional<std::string> converted = from_utf16(bytes);
  const std::string_view text = converted ? *converted : bytes;
  if (looks_binary(text)) refuse_unknown_format();
  const std::optional<std::string> cleaned = without_styling(text);
  const std::string_view plain = cleaned ? *cleaned : text;
  has_backtraces(plain) ? read_backtraces(plain, import) : read_folded(text, import);
}

}  // namespace

void refuse_unknown_format() {
  fail<FormatError>(
      "it is not a pmp recording, folded stacks, pprof, or backtraces of gdb or eu-stack; make a recording with -o "
      "FILE.pmp");
}

Profile import_profile(ByteView bytes, const std::string& source, Counts counts) {
  if (trim(bytes).empty()) fail("{} is empty; make a recording with -o FILE.pmp", source);
  try {
    Import import(bytes.size());
    if (!is_gzip(bytes)) {
      read_any(bytes, import);
    } else if (Bytes content = gunzip(bytes, unpacked_limit(bytes.size())); content.starts_with(recording::kMagic)) {
      const auto storage = std::make_shared<recording::Storage>();
      storage->rest = std::move(content);
      return read_recording(storage, source);
    } else {
      read_any(content, import);
    }
    return std::move(import).finish(source, counts);
  } catch (const FormatError& error) {
    fail("cannot read {}: {}", source, error.what());
  }
}

int weight_exponent_for(double total) {
  constexpr double kDigits = 17;
  return total > 0 ? static_cast<int>(std::clamp(kDigits - std::ceil(std::log10(total)), -30.0, 30.0)) : 0;
}

}  // namespace pmp
