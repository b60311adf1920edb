#pragma once

#include <optional>

#include "base/address.h"
#include "linux/syscalls.h"

// What a stop has done to a thread in a system call, and how to undo it.

namespace pmp {

/// Whether a stop goes unseen by a thread in this sleep, seccomp aside. For a read that depends on `file`, which is
/// what its descriptor links to, or empty if that is not known. For `wait_channel`, see syscall_of().
bool sleep_survives_stop(const Arch& arch, const Sleep& sleep, std::string_view file,
                         std::string_view wait_channel = {});
/// The registers that the kernel shows of a sleeping thread.
Registers registers_of(const Arch& arch, const Sleep& sleep);
bool is_read(const Arch& arch, const Sleep& sleep);
bool is_write(const Arch& arch, const Sleep& sleep);

/// The instruction with which a thread that has these registers makes a system call.
std::string_view call_instruction(const Arch& arch, const Registers& registers);

/// On a CPU whose kernel forgets the number of a call that has succeeded: whether these registers could be such a
/// call's.
bool may_have_lost_call_number(const RegisterLayout& layout, ByteView block);
/// Puts that number back into `block`, which may then be stored only after StoppedCall::issue_again().
void recover_call_number(const RegisterLayout& layout, Bytes& block, const ReadMemory& read);

/// The system call that a stopped thread has just left, as far as its registers tell.
class StoppedCall {
 public:
  /// `block` has the thread's registers, and must outlive this object.
  StoppedCall(const RegisterLayout& layout, Bytes& block);

  /// The thread is at a system call, and not in the middle of its own code. Always true where that can't be told.
  bool possible() const { return number_.has_value(); }
  /// Has no name if the thread is in its own code.
  const Syscall& syscall() const { return call_; }
  int64_t result() const { return result_; }
  /// On some CPUs the first has become the result: see descriptor(). `read` gets them from memory, if they are there.
  SyscallArguments arguments(const ReadMemory& read) const;
  bool has_arguments_in_memory() const;
  bool failed_with_eintr() const;
  /// Its result says that the stop has cut its sleep short. Where the kernel rewinds the pc first, there is no such
  /// sign.
  bool was_woken_by_stop() const;
  /// What looks like the result may be the call's number, which x86 puts back there once it has rewound the pc for a
  /// restart. The thread can lose its CPU at that point, and be stopped again.
  bool may_be_rewound() const { return number_ == static_cast<uint64_t>(result_); }
  /// It has failed with EINTR, and would have gone on sleeping.
  bool interrupted() const;
  /// It is in one of the calls that do nothing but wait.
  bool waiting() const;
  /// It has written only a part of what it was given.
  bool wrote_partly() const;
  /// It is a writev or a sendmsg that has written something.
  bool gathered() const;
  /// The first argument, where the registers still have it.
  std::optional<uint64_t> descriptor() const;

  /// Whether reissue() needs the thread's `syscall` and `status` files, read during this stop.
  bool needs_proc_files() const { return arch_.reissue == Reissue::rewind; }
  /// Changes the registers so that the interrupted call starts again, with its whole timeout. False if it can't be.
  bool reissue(std::string_view syscall_file, std::string_view status_file);
  /// The same for any call that has returned, and with no check that this is right.
  bool issue_again(uint64_t first_argument);

  /// The kernel is about to make the thread call restart_syscall. That is certain if has_restart_code(). Otherwise it
  /// holds only if the pc is at call_instruction().
  bool may_go_on_through_restart_syscall() const;
  bool has_restart_code() const;
  /// Changes the registers so that the thread makes its own call again instead. A relative timeout starts anew.
  void avoid_restart_syscall();

 private:
  void set_error(int64_t code);

  const RegisterLayout& layout_;
  const Arch& arch_;
  Bytes& block_;
  std::optional<uint64_t> number_;
  Syscall call_;
  int64_t result_;
};

}  // namespace pmp
