#include "rsp/client/downloader.h"

#include "base/text.h"
#include "image/file_cache.h"

namespace pmp {

struct Downloader::Attempt {
  Wish wish;
  std::vector<std::string> paths;  ///< Still to be tried, the best last.
  int fd = HostFiles::kNone;
  std::optional<uint64_t> size;
  Bytes content;
  std::vector<Range> missing;
  uint64_t received = 0;
  int in_flight = 0;
  int failures = 0;
};

Fd Downloader::fetch(const CodeFile& file, const std::string& build_id) {
  std::unique_lock lock(mutex_);
  if (closed_) return {};
  wish_ = {file.path, build_id, file.executable};
  delivered_.wait(lock, [this] { return !wish_; });
  return std::move(result_);
}

std::optional<Transfer> Downloader::progress() const {
  const std::scoped_lock lock(mutex_);
  return progress_;
}

void Downloader::deliver(Fd file) {
  const std::scoped_lock lock(mutex_);
  result_ = std::move(file);
  wish_.reset();
  progress_.reset();
  attempt_.reset();
  delivered_.notify_all();
}

void Downloader::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  if (!wish_) return;
  lock.unlock();
  deliver({});
}

void Downloader::open_next(Session& session) {
  const std::string path = std::move(attempt_->paths.back());
  attempt_->paths.pop_back();
  attempt_->in_flight = 1;
  session.files().open(path, [attempt = attempt_, &files = session.files()](int fd) {
    attempt->in_flight = fd == HostFiles::kNone ? 0 : 1;
    if (fd == HostFiles::kNone) return;
    files.size_of(fd, [attempt, fd, &files](std::optional<uint64_t> size) {
      attempt->in_flight = 0;
      if (!size || *size == 0 || *size > kLargestFile) return files.close(fd);
      attempt->fd = fd;
      attempt->size = size;
      attempt->missing = {{0, *size}};
    });
  });
}

void Downloader::request_chunks(Session& session) {
  // gdbserver does one thing at a time, so a sample that comes next waits for all of these.
  const int most_in_flight = session.link().in_lockstep() ? 1 : 6;
  Attempt& attempt = *attempt_;
  while (attempt.in_flight < most_in_flight && !attempt.missing.empty()) {
    Range& rest = attempt.missing.back();
    const Range chunk{rest.start, std::min<uint64_t>(rest.end, rest.start + session.files().chunk_size())};
    rest.start = chunk.end;
    if (rest.empty()) attempt.missing.pop_back();
    ++attempt.in_flight;
    session.files().read(attempt.fd, chunk.start, chunk.size(),
                         [state = attempt_, chunk](const std::optional<Bytes>& data) {
                           --state->in_flight;
                           const size_t got = data ? std::min<size_t>(data->size(), chunk.size()) : 0;
                           if (got < chunk.size()) state->missing.push_back({chunk.start + got, chunk.end});
                           state->failures = got * 4 < chunk.size() ? state->failures + 1 : 0;
                           if (got == 0) return;
                           if (state->content.size() < chunk.start + got) state->content.resize(chunk.start + got);
                           state->content.replace(chunk.start, got, *data, 0, got);
                           state->received += got;
                         });
  }
}

bool Downloader::is_wanted() const {
  const std::scoped_lock lock(mutex_);
  return wish_.has_value();
}

bool Downloader::pump(Session& session) {
  session.link().set_bulk(true);
  const bool busy = advance(session);
  session.link().set_bulk(false);
  return busy;
}

bool Downloader::advance(Session& session) {
  constexpr int kMaxFailures = 20;
  if (!attempt_) {
    const std::scoped_lock lock(mutex_);
    if (!wish_) return false;
    // Through /proc the file is found also when it is deleted or in a container, but only while the process lives.
    attempt_ = std::make_shared<Attempt>(
        Attempt{*wish_, {wish_->path, fmt::format("/proc/{}/root{}", session.pid(), wish_->path)}});
    if (wish_->executable && session.programs() == 0)
      attempt_->paths.push_back(fmt::format("/proc/{}/exe", session.pid()));
  }
  const std::shared_ptr<Attempt> attempt = attempt_;
  if (!attempt->size) {
    if (attempt->in_flight == 0) attempt->paths.empty() ? deliver({}) : open_next(session);
    return true;
  }
  const bool untouched = attempt->received == 0 && attempt->in_flight == 0;
  Fd file = untouched ? find_cached_file(attempt->wish.build_id, attempt->size) : Fd();
  if (!file && attempt->received == *attempt->size) file = add_cached_file(attempt->content);
  if (file || attempt->received == *attempt->size || attempt->failures > kMaxFailures) {
    session.files().close(attempt->fd);
    deliver(std::move(file));
    return true;
  }
  request_chunks(session);
  const std::scoped_lock lock(mutex_);
  progress_ = Transfer{std::string(base_name(attempt->wish.path)), attempt->received, *attempt->size};
  return true;
}

}  // namespace pmp
