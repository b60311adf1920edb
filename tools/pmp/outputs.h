#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pmp/arguments.h"
#include "report/formats/formats.h"

namespace pmp {

/// Where results go, by -o and -f.
class Outputs {
 public:
  struct Output {
    std::string path;  ///< "-" for standard output.
    const Format* format;
  };

  /// With `always_show`, a table goes to standard output unless something else does.
  Outputs(const Arguments& arguments, bool always_show);

  /// Throws if a path can't be written.
  void check() const;
  bool has_data_on_standard_output() const;
  /// Takes out the outputs of one format, for those who write them while they run.
  std::vector<std::string> take(std::string_view format);

  /// Writes them all, also if some fail. False then, after saying so.
  bool write(const std::function<Bytes(const Format&, const Style&)>& render,
             const std::vector<Warning>& warnings) const;
  bool write(Report& report) const;

 private:
  bool write_each(const std::function<void(const Output&)>& write_one, const std::vector<Warning>& warnings) const;

  std::vector<Output> outputs_;
  SearchPaths paths_;
  std::string to_open_;
};

}  // namespace pmp
