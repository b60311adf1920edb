#pragma once

#include "base/file.h"
#include "target/remote/stub.h"

namespace pmp {

/// A connection to a gdbserver that has agreed to all that tracing needs. It resumes nothing by itself.
class StubConnection : public Stub {
 public:
  /// Throws, with the program let go, if the stub is not fit for tracing.
  explicit StubConnection(const RemoteOptions& remote);

  /// The stub's process, after attaching to the one that is asked for if it has none.
  int choose_process();
  /// Any that the stub has, or 0.
  int present_process();
  /// Through the cache of files. The first of `paths` that can be opened.
  Fd download(const std::vector<std::string>& paths, const std::string& build_id);

 private:
  int wanted_process();

  const RemoteOptions& remote_;
};

}  // namespace pmp
