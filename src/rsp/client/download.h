#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "image/file_cache.h"
#include "memory/side_file.h"
#include "rsp/client/stub.h"

namespace pmp {

/// A file of code that the target has mapped, or one that describes such code.
struct RemoteFile {
  std::string path;
  std::string build_id;
  bool executable = false;
  /// A path to try first, if any.
  std::string open_as;
  std::optional<SideFile> side;
};

/// The process, or the thread, through whose /proc directory a file is opened. That finds it also when it is deleted
/// or in a container, but only while the process lives.
struct FileOwner {
  int pid = 0;  ///< With 0, only the plain path is tried.
  /// Whether its `exe` still is the program that the file belongs to.
  bool runs_same_program = true;
};

struct DownloadProgress {
  std::string name;
  uint64_t done = 0;
  uint64_t size = 0;
};

/// Brings one file into the user's cache, a few requests at a time. The stub needs no process for that.
class Download {
 public:
  static constexpr uint64_t kLargestFile = uint64_t{1} << 30;

  Download(Stub& stub, RemoteFile file, FileOwner owner);

  /// Queues the next requests. At the end it gives the file, which is invalid if it can't be had.
  std::optional<Fd> advance();
  /// Waits for the end.
  Fd finish();
  /// Nothing until the file is open.
  std::optional<DownloadProgress> progress() const;

 private:
  /// Shared with the handlers of replies, which may outlive the download.
  struct State;

  void open_next();
  void request_chunks();
  Fd keep(const Bytes& content) const;
  CachedAs cached_as() const { return file_.side ? CachedAs::debug_file : CachedAs::binary; }

  Stub& stub_;
  RemoteFile file_;
  std::vector<std::string> paths_;  ///< Still to be tried, the best last.
  std::shared_ptr<State> state_;
};

}  // namespace pmp
