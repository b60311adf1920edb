#include "feedback/fingerprints.h"

#include "base/text.h"
#include "feedback/sha256.h"

namespace pmp {

std::vector<std::string> essential_lines(std::string_view source) {
  std::vector<std::string> lines(1);
  std::string_view closer;  // Of the comment or the literal that we are in.
  for (size_t at = 0; at < source.size(); ++at) {
    const std::string_view rest = source.substr(at);
    if (rest[0] == '\n') {
      lines.emplace_back();
      if (closer != "*/") closer = "";
    } else if (closer == "*/" || closer == "\n") {
      if (!rest.starts_with(closer)) continue;
      closer = "";
      ++at;
    } else if (!closer.empty()) {
      lines.back() += rest[0];
      if (rest[0] == closer[0]) closer = "";
      if (rest[0] == '\\' && rest.size() > 1 && rest[1] != '\n') lines.back() += source[++at];
    } else if (rest.starts_with("//") || rest.starts_with("/*")) {
      closer = source[++at] == '/' ? "\n" : "*/";
    } else if (!contains(" \t\r", rest.substr(0, 1))) {
      lines.back() += rest[0];
      if (rest[0] == '"' || rest[0] == '\'') closer = rest.substr(0, 1);
    }
  }
  return lines;
}

Fingerprints::Fingerprints(Binary& binary, const std::set<std::string>& names) : built_at_(binary.built_at()) {
  const auto key_of = [](const SourceFrame& frame) {
    return std::tuple(printable(frame.name), frame.declared_file, frame.declared_line);
  };
  std::set<uint64_t> rows;
  binary.dwarf()->for_each_instance([&](const SourceFrame& frame, const std::vector<Range>& code, bool /*inlined*/) {
    if (frame.declared_line == 0 || !names.contains(printable(frame.name))) return;
    functions_.try_emplace(key_of(frame),
                           Function{printable(frame.symbol), frame.declared_file, frame.declared_line, {1}});
    for (const Range& range : code) {
      for (const uint64_t row : binary.dwarf()->rows_in(range)) rows.insert(row);
    }
  });
  for (const uint64_t row : rows) {
    for (const SourceFrame& frame : binary.frames_at(row)) {
      const auto function = functions_.find(key_of(frame));
      if (function == functions_.end() || frame.line < frame.declared_line || frame.file != frame.declared_file)
        continue;
      Fingerprint& print = function->second.print;
      print.places.emplace(frame.line - frame.declared_line, frame.column);
      print.lines = std::max(print.lines, frame.line - frame.declared_line + 1);
    }
  }
}

std::vector<const Fingerprints::Function*> Fingerprints::named(const std::string& name) const {
  std::vector<const Function*> found;
  for (auto at = functions_.lower_bound({name, "", 0}); at != functions_.end() && std::get<0>(at->first) == name; ++at)
    found.push_back(&at->second);
  return found;
}

const std::vector<std::string>& Fingerprints::lines_of(const std::string& path) {
  constexpr size_t kLargestSource = 64 << 20;
  const auto [entry, fresh] = files_.try_emplace(path);
  const auto written = fresh ? modified_at(path) : std::nullopt;
  if (written && written < built_at_) {
    if (const auto text = read_file(path, kLargestSource)) entry->second = essential_lines(*text);
  }
  return entry->second;
}

std::string Fingerprints::source_of(const Function& function, uint32_t lines) {
  constexpr size_t kDigits = 16;
  const std::vector<std::string>& all = lines_of(function.path);
  if (function.line > all.size()) return {};
  std::string text;
  for (size_t i = function.line - 1; i < all.size() && i - (function.line - 1) < lines; ++i) text += all[i] + "\n";
  return sha256_of(text).substr(0, kDigits);
}

}  // namespace pmp
