// Folded stacks have no specification. Two layouts are in use: "root;...;leaf COUNT", and the "COUNT leaf,...,root"
// that the classic loop of gdb, awk and uniq -c prints.

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/lines.h"
#include "profile/import/readers.h"

namespace pmp {
namespace {

constexpr std::string_view kBlanks = " \t";

bool is_comment(std::string_view line) { return line.starts_with('#') || line.starts_with("//"); }

std::optional<double> parse_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  double value = 0;
  const auto result = std::from_chars(word.data(), word.data() + word.size(), value);
  if (result.ec != std::errc() || result.ptr != word.data() + word.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// A line as a stack, and the word that should be its count.
struct Columns {
  std::string_view stack;
  std::string_view count;

  Columns(std::string_view line, bool count_first) {
    const size_t at = count_first ? line.find_first_of(kBlanks) : line.find_last_of(kBlanks);
    stack = at == std::string_view::npos ? line : trim(line.substr(0, at));
    if (at != std::string_view::npos) count = trim(line.substr(at));
    if (count_first) std::swap(stack, count);
  }
};

/// Splits at separators outside brackets, as in `map<int, int>::find`. A `;` counts within them too, but for that of
/// Rust's `[u8; 4]`.
std::vector<std::string_view> frames_in(std::string_view stack, char separator) {
  std::vector<std::string_view> frames;
  size_t start = 0;
  int open = 0;
  for (size_t i = 0; i <= stack.size() && frames.size() <= kDeepestStack; ++i) {
    const char byte = i < stack.size() ? stack[i] : separator;
    if (byte == '[' || (separator == ',' && (byte == '<' || byte == '('))) ++open;
    if (byte == ']' || (separator == ',' && (byte == '>' || byte == ')'))) open = std::max(open - 1, 0);
    if (byte != separator || (open > 0 && i + 1 < stack.size() && stack[i + 1] == ' ')) continue;
    if (const std::string_view frame = trim(stack.substr(start, i - start)); !frame.empty()) frames.push_back(frame);
    start = i + 1;
    open = 0;
  }
  return frames;
}

/// What a first pass says about the file as a whole. One line alone can't: a function may be called "worker 3".
struct Survey {
  size_t count_last = 0;
  size_t count_first = 0;
  size_t two_counts = 0;
  size_t others = 0;
  bool has_semicolons = false;
  bool is_austin = false;

  explicit Survey(std::string_view text) {
    for (Lines lines(text); lines.next();) {
      const std::string_view line = lines.text();
      is_austin |= line.starts_with("# austin:");
      if (is_comment(line)) continue;
      has_semicolons |= contains(line, ";");
      if (const Columns columns(line, false); parse_number(columns.count)) {
        ++count_last;
        const bool only_tab = line.find('\t') == columns.stack.size();
        two_counts += !only_tab && parse_number(Columns(columns.stack, false).count) ? 1 : 0;
      } else {
        ++(parse_integer(Columns(line, true).count) ? count_first : others);
      }
    }
  }
};

class FoldedReader {
 public:
  FoldedReader(std::string_view text, Import& import)
      : lines_(text), survey_(text), count_first_(survey_.count_first > survey_.count_last), import_(import) {}

  void run() {
    const size_t stacks = std::max(survey_.count_last, survey_.count_first);
    if (stacks == 0 || (!survey_.has_semicolons && survey_.others > stacks)) refuse_unknown_format();
    import_.facts.include(fact::kImported, "folded stacks");
    import_.module("");
    import_.thread(0, "");
    while (lines_.next()) {
      if (!is_comment(lines_.text())) read_line();
    }
    note_skipped();
    import_.guess_weights();
    if (survey_.is_austin) import_.facts.set(fact::kWeights, "Austin writes times");
  }

 private:
  void read_line() {
    const Columns columns(lines_.text(), count_first_);
    const std::optional<double> count = parse_number(columns.count);
    if (!count) return skip_or_refuse(columns);
    if (*count < 0) fail<FormatError>("{} has a negative count; compare profiles with pmp diff", lines_.describe());
    if (!count_first_ && survey_.two_counts == survey_.count_last) {
      fail<FormatError>(
          "{} ends in two numbers, as all lines do; if they are before and after, give pmp diff a file for each, and "
          "if the first is part of a name, put a tab before the count",
          lines_.describe());
    }
    const bool leaf_first = count_first_ && !survey_.has_semicolons;
    std::vector<std::string_view> frames = frames_in(columns.stack, leaf_first ? ',' : ';');
    if (leaf_first) std::reverse(frames.begin(), frames.end());
    if (!contains(columns.stack, ";") && (columns.stack.ends_with(':') || columns.stack == "Total")) {
      fail<FormatError>("{} may be a remark or a stack; begin it with #, or put a ; before its count",
                        lines_.describe());
    }
    const bool truncated = frames.size() > 1 && frames[0] == kTruncatedRoot;
    if (truncated) frames.erase(frames.begin());
    // uniq -c counts the loop's empty lines too.
    if (frames.empty()) return;
    std::vector<Id> path;
    path.reserve(frames.size());
    for (const std::string_view frame : frames) path.push_back(location_of(frame));
    import_.add(0, path, {*count}, !truncated);
  }

  /// Titles and stray messages are passed over. What may be a stack is not, as the shares would be wrong without it.
  void skip_or_refuse(const Columns& columns) {
    const bool has_digit = columns.count.find_first_of("0123456789") != std::string_view::npos;
    if (has_digit && columns.count.find_first_not_of("0123456789,.'_%\xc2\xa0") == std::string_view::npos) {
      fail<FormatError>("the count of {} is ambiguous; write it like 1234 or 1.5, with no grouping or unit",
                        lines_.describe());
    }
    if (contains(columns.stack, ";"))
      fail<FormatError>("{} has no count; end it with a space and a number, or begin it with #", lines_.describe());
    if (skipped_++ == 0) first_skipped_ = lines_.describe();
  }

  void note_skipped() {
    if (skipped_ == 0) return;
    import_.facts.include(fact::kImportNotes, skipped_ == 1
                                                  ? fmt::format("{} has no count, and was left out", first_skipped_)
                                                  : fmt::format("{} and {} more have no count, and were left out",
                                                                first_skipped_, with_commas(skipped_ - 1)));
  }

  Id location_of(std::string_view name) {
    const auto [entry, fresh] = locations_.try_emplace(name);
    if (fresh) entry->second = import_.location({0, 0, false, false, {{import_.function({std::string(name)})}}});
    return entry->second;
  }

  Lines lines_;
  Survey survey_;
  bool count_first_;
  Import& import_;
  std::unordered_map<std::string_view, Id> locations_;
  uint64_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace

void read_folded(std::string_view text, Import& import) { FoldedReader(text, import).run(); }

}  // namespace pmp
