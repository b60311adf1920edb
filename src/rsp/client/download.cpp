#include "rsp/client/download.h"

#include <algorithm>

#include "base/text.h"
#include "image/file_cache.h"

namespace pmp {

struct Download::State {
  int fd = HostFiles::kNone;
  std::optional<uint64_t> size;
  Bytes content;
  std::vector<Range> missing;
  uint64_t received = 0;
  int in_flight = 0;
  int failures_in_a_row = 0;

  void take(Range chunk, const std::optional<Bytes>& data) {
    --in_flight;
    const size_t got = data ? std::min<size_t>(data->size(), chunk.size()) : 0;
    if (got < chunk.size()) missing.push_back({chunk.start + got, chunk.end});
    failures_in_a_row = got * 4 < chunk.size() ? failures_in_a_row + 1 : 0;
    if (got == 0) return;
    if (content.size() < chunk.start + got) content.resize(chunk.start + got);
    content.replace(chunk.start, got, *data, 0, got);
    received += got;
  }
};

Download::Download(Stub& stub, RemoteFile file, FileOwner owner)
    : stub_(stub), file_(std::move(file)), paths_{file_.path}, state_(std::make_shared<State>()) {
  if (owner.pid != 0) paths_.push_back(fmt::format("/proc/{}/root{}", owner.pid, file_.path));
  if (owner.pid != 0 && file_.executable && owner.runs_same_program)
    paths_.push_back(fmt::format("/proc/{}/exe", owner.pid));
  if (!file_.open_as.empty()) paths_.push_back(file_.open_as);
}

void Download::open_next() {
  const std::string path = std::move(paths_.back());
  paths_.pop_back();
  state_->in_flight = 1;
  stub_.files().open(path, [state = state_, &files = stub_.files()](int fd) {
    state->in_flight = fd == HostFiles::kNone ? 0 : 1;
    if (fd == HostFiles::kNone) return;
    files.size_of(fd, [state, fd, &files](std::optional<uint64_t> size) {
      state->in_flight = 0;
      if (!size || *size == 0 || *size > kLargestFile) return files.close(fd);
      state->fd = fd;
      state->size = size;
      state->missing = {{0, *size}};
    });
  });
}

void Download::request_chunks() {
  // gdbserver does one thing at a time, so a sample that comes next waits for all of these.
  const int most_in_flight = stub_.link().in_lockstep() ? 1 : 6;
  while (state_->in_flight < most_in_flight && !state_->missing.empty()) {
    Range& rest = state_->missing.back();
    const Range chunk{rest.start, std::min<uint64_t>(rest.end, rest.start + stub_.files().chunk_size())};
    rest.start = chunk.end;
    if (rest.empty()) state_->missing.pop_back();
    ++state_->in_flight;
    stub_.files().read(state_->fd, chunk.start, chunk.size(),
                       [state = state_, chunk](const std::optional<Bytes>& data) { state->take(chunk, data); });
  }
}

std::optional<Fd> Download::advance() {
  constexpr int kMostFailures = 20;
  const State& state = *state_;
  if (!state.size) {
    if (state.in_flight == 0 && paths_.empty()) return Fd();
    if (state.in_flight == 0) open_next();
    return std::nullopt;
  }
  const bool untouched = state.received == 0 && state.in_flight == 0;
  const bool complete = state.received == *state.size;
  Fd file = untouched ? find_cached_file(file_.build_id, state.size) : Fd();
  if (!file && complete) file = add_cached_file(state.content);
  if (!file && !complete && state.failures_in_a_row <= kMostFailures) {
    request_chunks();
    return std::nullopt;
  }
  stub_.files().close(state.fd);
  return file;
}

Fd Download::finish() {
  for (;;) {
    if (std::optional<Fd> file = advance()) return std::move(*file);
    if (state_->in_flight > 0) stub_.link().poll(now() + stub_.link().timeout());
  }
}

std::optional<DownloadProgress> Download::progress() const {
  if (!state_->size) return std::nullopt;
  return DownloadProgress{std::string(base_name(file_.path)), state_->received, *state_->size};
}

}  // namespace pmp
