#pragma once

#include <string>

#include "base/file.h"

namespace pmp {

/// The path at the end of any symbolic links, whether or not something is there.
std::string follow_links(std::string path);

/// The descriptor that "-", /dev/stdout, /dev/stderr or /dev/fd/N stands for.
std::optional<int> descriptor_named(std::string_view path);
/// A descriptor or a device, which has no place beside it and can't be read again. Not all under /dev is one.
bool is_stream(const std::string& path);
/// A copy of the descriptor that `path` stands for, where it must be written in place. The file behind it is the
/// caller's, and may be open for appending. On failure errno says why.
std::optional<Fd> inherited_output(const std::string& path);

/// A file that replaces its predecessor only when it is complete. Pipes and devices are written in place.
class OutputFile {
 public:
  /// Throws if `path` can't be written.
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Throws if `path` can't be written, and leaves nothing behind.
  static void check(const std::string& path);

  void write(ByteView data);
  void commit();

 private:
  [[noreturn]] void refuse(int code) const;

  std::string path_;
  std::string final_path_;  ///< With symbolic links followed.
  std::string draft_path_;
  Fd fd_;
};

}  // namespace pmp
