#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "rsp/client/download.h"

namespace pmp {

/// Lets one thread wait for a file, which the thread that owns the link downloads in the time between samples. It
/// outlives each connection.
class Downloader {
 public:
  /// For the analysing thread. Waits until the file is there, or can't be had.
  Fd fetch(RemoteFile file);
  std::optional<DownloadProgress> progress() const;

  /// For the link's thread. Sends the next few requests, and says whether a download was under way.
  bool pump(Stub& stub, FileOwner owner);
  bool is_wanted() const;
  /// To be called before the stub goes. The next pump() starts the download again.
  void restart() { download_.reset(); }
  /// Makes this fetch and all later ones fail.
  void close();

 private:
  void deliver(Fd file);

  mutable std::mutex mutex_;
  std::condition_variable delivered_;
  std::optional<RemoteFile> wanted_;
  Fd result_;
  bool closed_ = false;
  std::optional<DownloadProgress> progress_;
  std::optional<Download> download_;  ///< Only for the link's thread.
};

}  // namespace pmp
