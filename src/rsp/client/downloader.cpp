#include "rsp/client/downloader.h"

namespace pmp {

Fd Downloader::fetch(RemoteFile file) {
  std::unique_lock lock(mutex_);
  if (closed_) return {};
  wanted_ = std::move(file);
  delivered_.wait(lock, [this] { return !wanted_; });
  return std::move(result_);
}

std::optional<DownloadProgress> Downloader::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

bool Downloader::is_wanted() const {
  const std::scoped_lock lock(mutex_);
  return wanted_.has_value();
}

void Downloader::deliver(Fd file) {
  const std::scoped_lock lock(mutex_);
  result_ = std::move(file);
  wanted_.reset();
  progress_.reset();
  download_.reset();
  delivered_.notify_all();
}

void Downloader::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  if (!wanted_) return;
  lock.unlock();
  deliver({});
}

bool Downloader::pump(Stub& stub, FileOwner owner) {
  if (!download_) {
    const std::scoped_lock lock(mutex_);
    if (!wanted_) return false;
    download_.emplace(stub, *wanted_, owner);
  }
  stub.link().set_bulk(true);
  std::optional<Fd> file = download_->advance();
  stub.link().set_bulk(false);
  if (file) {
    deliver(std::move(*file));
  } else {
    const std::scoped_lock lock(mutex_);
    progress_ = download_->progress();
  }
  return true;
}

}  // namespace pmp
