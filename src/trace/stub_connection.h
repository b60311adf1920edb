#pragma once

#include "base/file.h"
#include "rsp/client/stub.h"

namespace pmp {

/// A connection to a gdbserver that has agreed to all that tracing needs. It resumes nothing by itself.
class StubConnection : public Stub {
 public:
  /// Throws, with the program let go, if the stub is not fit for tracing. When connecting `again`, the program
  /// may have breakpoints, so it is not let go.
  StubConnection(const RemoteOptions& remote, bool again);

  /// Noise in a request's checksum makes gdbserver start afresh, and forget which events it is to report.
  void ask_for_events_again();
  /// Stops all threads, and gives one report for each, acknowledged. It leaves no handler for notifications.
  std::vector<Reply> stop_all();
  /// The stub's process, after attaching to the one that is asked for if it has none.
  int choose_process();
  /// Through the cache of files. The first of `paths` that can be opened.
  Fd download(const std::vector<std::string>& paths, const std::string& build_id);

 private:
  const RemoteOptions& remote_;
};

}  // namespace pmp
