#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "capture/target.h"
#include "rsp/client/session.h"

namespace pmp {

/// Brings files from the target into the user's cache, in the time between samples.
class Downloader {
 public:
  static constexpr uint64_t kLargestFile = uint64_t{1} << 30;

  /// For the analysing thread. Waits until the file is there, or can't be had.
  Fd fetch(const CodeFile& file, const std::string& build_id);
  std::optional<Transfer> progress() const;

  /// For the session's thread. Sends the next few requests, and says whether a download is under way.
  bool pump(Session& session);
  bool is_wanted() const;
  /// The session has gone, and its requests with it.
  void restart() { attempt_.reset(); }
  /// No download will succeed any more.
  void close();

 private:
  struct Wish {
    std::string path;
    std::string build_id;
    bool executable = false;
  };
  struct Attempt;

  bool advance(Session& session);
  void open_next(Session& session);
  void request_chunks(Session& session);
  void deliver(Fd file);

  mutable std::mutex mutex_;
  std::condition_variable delivered_;
  std::optional<Wish> wish_;
  Fd result_;
  bool closed_ = false;
  std::optional<Transfer> progress_;
  std::shared_ptr<Attempt> attempt_;
};

}  // namespace pmp
