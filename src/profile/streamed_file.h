#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace pmp {

/// An output that is written while a run goes on. A new file is written in place, so that it survives a kill. An
/// earlier file stays until its successor, PATH.part, is complete.
class StreamedFile {
 public:
  /// "-" is standard output. Failures, here and later, are kept for finish().
  explicit StreamedFile(const std::string& path);

  void append(ByteView bytes);
  /// Puts the file in place, or says what went wrong.
  std::optional<std::string> finish();

 private:
  std::string path_;
  std::string draft_path_;
  Fd fd_;
  int error_ = 0;
};

}  // namespace pmp
