#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "capture/gdbserver/remote_thread.h"
#include "linux/short_count.h"
#include "rsp/client/session.h"

namespace pmp {

/// What was read of a thread during one stop.
struct StoppedThread {
  std::shared_ptr<RemoteThread> thread;
  Bytes block;  ///< The reply to `g`.
  std::vector<MemoryCopy> memory;
  /// Of its system call, if the registers have lost it and it is known otherwise.
  std::optional<uint64_t> first_argument;
};

/// Finds out whether a stop has changed the result of a system call, where the registers alone don't tell. It asks the
/// target after the thread has been resumed, so it makes no stop longer.
class CallCheck {
 public:
  CallCheck(Session& session, const Description& description) : session_(session), description_(description) {}

  /// These may wait.
  bool was_cut_short(StoppedThread& stop);
  bool has_just_left_call(const StoppedThread& stop);

  /// To be called now and then, as a descriptor's number may come to stand for another file.
  void forget_descriptors() { descriptors_.clear(); }
  /// To be called after an exec.
  void forget_program();

 private:
  Bytes read(const StoppedThread& stop, Range range);
  OpenFile describe(int tid, uint64_t descriptor, const Syscall& call);
  std::optional<uint64_t> size_of(const std::string& path);

  Session& session_;
  const Description& description_;
  std::map<uint64_t, OpenFile> descriptors_;
  /// By pc: whether the instruction before it makes a system call.
  std::map<Address, bool> follows_call_;
};

}  // namespace pmp
