#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "base/error.h"
#include "profile/import/import.h"

// What the readers of other tools' formats share. All of them throw FormatError.

namespace pmp {

/// Collects stacks, within an allowance of memory that grows with the size of the file.
class Import {
 public:
  struct Amount {
    double count = 0;  ///< Samples or a weight.
    double nanoseconds = 0;
  };

  explicit Import(size_t file_size);

  Facts facts;

  Id module(std::string_view path, std::string_view build_id = "", bool executable = false);
  Id file(std::string_view path);
  /// With an empty name, the function is named after its module.
  Id function(Catalog::Function function);
  Id location(Catalog::Location location);
  Id thread(int tid, std::string_view name);
  /// `path` has locations, outermost first.
  void add(Id thread, const std::vector<Id>& path, Amount amount, bool complete = true);
  /// Accounts for memory that a reader keeps itself.
  void spend(uint64_t bytes);

  const Catalog& catalog() const { return builder_.catalog(); }
  bool empty() const { return samples_.empty(); }
  /// For files that don't say what their numbers are: notes if they can't well be numbers of samples.
  void guess_weights();
  Profile finish(const std::string& source, Counts counts) &&;

 private:
  CatalogBuilder builder_;
  uint64_t allowance_;
  std::unordered_map<uint64_t, size_t> index_;
  std::vector<Sample> samples_;
  std::vector<Amount> amounts_;
};

/// The lines of a text, whichever of LF, CRLF and CR ends them, without byte-order marks and outer white space.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  /// Goes to the next that is not blank.
  bool next();
  std::string_view text() const { return line_; }
  bool is_indented() const { return indented_; }
  size_t number() const { return number_; }
  /// "line 3 ('main;work 1,5')".
  std::string describe() const;

 private:
  std::string_view rest_;
  std::string_view line_;
  bool indented_ = false;
  size_t number_ = 0;
};

/// The text in UTF-8, if it is in UTF-16 or UTF-32.
std::optional<std::string> from_utf16(ByteView bytes);
/// The text without colours and no-break spaces, as copying from a terminal or a web page leaves them, if it has any.
std::optional<std::string> without_styling(std::string_view text);
[[noreturn]] void refuse_unknown_format();

bool is_pprof(ByteView bytes);
void read_pprof(ByteView bytes, Import& import);
bool has_backtraces(std::string_view text);
void read_backtraces(std::string_view text, Import& import);
void read_folded(std::string_view text, Import& import);

}  // namespace pmp
