#pragma once

#include <functional>
#include <string>
#include <type_traits>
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
  std::vector<std::string> take(const Format& format);

  /// Writes them all, also if some fail. False then, after saying so.
  template <typename Subject>
  bool write(const Writers<Subject>& writers, std::type_identity_t<Subject>& subject,
             const std::vector<Warning>& warnings) const {
    const auto write_one = [&](const Output& output) {
      save(output.path, writer_for(writers, *output.format).write(subject, style_for(output.path)));
    };
    return write_each(write_one, warnings);
  }
  bool write(Report& report) const;

 private:
  static Style style_for(const std::string& path);
  static void save(const std::string& path, ByteView bytes);
  bool write_each(const std::function<void(const Output&)>& write_one, const std::vector<Warning>& warnings) const;

  std::vector<Output> outputs_;
  SearchPaths paths_;
  std::string to_open_;
};

}  // namespace pmp
