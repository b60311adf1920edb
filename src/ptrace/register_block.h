#pragma once

#include <optional>

#include "arch/arch.h"
#include "linux/syscall_harm.h"

namespace pmp {

/// Where ptrace puts this CPU's registers. It lives as long as pmp.
const RegisterLayout& ptrace_layout(const Arch& arch);

/// The general registers of a stopped tracee. Only the constructor allocates, so it can come before the hold.
class RegisterBlock {
 public:
  explicit RegisterBlock(const RegisterLayout& layout);

  /// One system call. False also if the thread has another word size than the layout, as it may after an exec.
  bool load(int tid);
  /// Writes them back to the thread that they came from.
  bool store();

  int tid() const { return tid_; }
  const RegisterLayout& layout() const { return *layout_; }
  Bytes& bytes() { return bytes_; }
  std::optional<Registers> decode() const { return layout_->decode(bytes_); }
  /// The system call that the thread has just left. It refers to this block.
  StoppedCall call() { return {*layout_, bytes_}; }

 private:
  const RegisterLayout* layout_;
  Bytes bytes_;
  int tid_ = 0;
};

}  // namespace pmp
