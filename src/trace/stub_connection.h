#pragma once

#include <optional>

#include "target/remote/description.h"
#include "target/remote/host_files.h"
#include "target/remote/remote_target.h"

namespace pmp {

/// A connection to a gdbserver that has agreed to all that tracing needs. It resumes nothing by itself.
class StubConnection {
 public:
  /// Throws, with the program let go, if the stub is not fit for tracing.
  explicit StubConnection(const RemoteOptions& remote);

  Link& link() { return link_; }
  HostFiles& files() { return *files_; }
  /// The most bytes in one `m` or `M`.
  size_t chunk_size() const { return files_->chunk_size(); }

  /// The stub's process, after attaching to the one that is asked for if it has none.
  int choose_process();
  Description describe(int pid);
  /// Through the cache of files. The first of `paths` that can be opened.
  Fd download(const std::vector<std::string>& paths, const std::string& build_id);

 private:
  Bytes read_object(const std::string& object, const std::string& annex);
  int wanted_process();

  const RemoteOptions& remote_;
  Link link_;
  std::optional<HostFiles> files_;
};

}  // namespace pmp
