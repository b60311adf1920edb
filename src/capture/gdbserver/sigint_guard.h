#pragma once

#include "capture/gdbserver/remote_process.h"

namespace pmp {

/// gdbserver interrupts with a SIGINT to the group whose id is the process's. This checks, while the process is held,
/// that the next one will stop it and reach nobody else.
class SigintGuard {
 public:
  /// Waits, and checks for the first time.
  explicit SigintGuard(RemoteProcess& process);

  /// Queues the reads for a check.
  void request();
  /// To be called once their replies are there. Throws if a SIGINT would do harm.
  void check();

 private:
  void check_group();

  RemoteProcess& process_;
  Session& session_;
  int children_fd_ = HostFiles::kNone;
  int status_fd_ = HostFiles::kNone;
  Bytes children_;
  Bytes checked_children_;
  Bytes status_;
};

}  // namespace pmp
