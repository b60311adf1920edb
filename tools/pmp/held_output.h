#pragma once

#include <functional>
#include <string>

#include "base/file.h"

namespace pmp {

/// Keeps a program that pmp starts off the terminal while the live view has it, and shows its output afterwards.
class HeldOutput {
 public:
  explicit HeldOutput(bool program_stays) : program_stays_(program_stays) {}
  HeldOutput(const HeldOutput&) = delete;
  HeldOutput& operator=(const HeldOutput&) = delete;
  ~HeldOutput();

  /// Those standard streams that are terminals lead to a file or /dev/null during `launch`, which passes them on.
  void divert_during(const std::function<void()>& launch);

 private:
  bool program_stays_;
  std::string path_;
  Fd file_;
};

}  // namespace pmp
