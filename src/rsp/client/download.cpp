#include "rsp/client/download.h"

#include <algorithm>

#include "base/text.h"

namespace pmp {

struct Download::State {
  int fd = HostFiles::kNone;
  uint64_t start = 0;  ///< All other positions count from here.
  std::optional<uint64_t> size;
  bool size_is_bound = false;  ///< gdbserver before 7.10 tells no sizes, so the file's end has to be found.
  Bytes content;
  std::vector<Range> missing;
  uint64_t received = 0;
  int in_flight = 0;
  int failures_in_a_row = 0;

  void take_size(std::optional<uint64_t> whole, HostFiles& files) {
    --in_flight;
    if (whole && (*whole <= start || *whole > kLargestFile)) return files.close(std::exchange(fd, HostFiles::kNone));
    size_is_bound = !whole;
    size = whole.value_or(kLargestFile) - start;
    missing = {{0, *size}};
  }

  void take(Range chunk, const std::optional<Bytes>& data) {
    --in_flight;
    if (size_is_bound && data && data->empty()) size = std::min(*size, chunk.start);
    const size_t got = data ? std::min<size_t>(data->size(), chunk.size()) : 0;
    if (got < chunk.size()) missing.push_back({chunk.start + got, chunk.end});
    std::erase_if(missing, [this](const Range& range) { return range.start >= *size; });
    failures_in_a_row = got * 4 < chunk.size() ? failures_in_a_row + 1 : 0;
    if (got == 0) return;
    if (content.size() < chunk.start + got) content.resize(chunk.start + got);
    content.replace(chunk.start, got, *data, 0, got);
    received += got;
  }
};

Download::Download(Stub& stub, RemoteFile file, FileOwner owner)
    : stub_(stub), file_(std::move(file)), state_(std::make_shared<State>()) {
  const std::vector<std::string> places = file_.side ? file_.side->paths : std::vector{file_.path};
  for (auto path = places.rbegin(); path != places.rend(); ++path) {
    paths_.push_back(*path);
    if (owner.pid != 0) paths_.push_back(fmt::format("/proc/{}/root{}", owner.pid, *path));
  }
  if (owner.pid != 0 && file_.executable && owner.runs_same_program)
    paths_.push_back(fmt::format("/proc/{}/exe", owner.pid));
  if (!file_.open_as.empty()) paths_.push_back(file_.open_as);
  if (file_.side) state_->start = file_.side->start;
}

void Download::open_next() {
  const std::string path = std::move(paths_.back());
  paths_.pop_back();
  ++state_->in_flight;
  stub_.files().open(path, [state = state_, &files = stub_.files()](int fd) {
    if (fd == HostFiles::kNone || state->fd != HostFiles::kNone) {
      --state->in_flight;
      return files.close(fd);
    }
    state->fd = fd;
    files.size_of(fd, [state, &files](std::optional<uint64_t> size) { state->take_size(size, files); });
  });
}

void Download::request_chunks() {
  // gdbserver does one thing at a time, so a sample that comes next waits for all of these.
  // And it cuts replies short only while the link is full.
  const int most_in_flight = stub_.link().in_lockstep() || stub_.link().damaged_replies() > 0 ? 1 : 6;
  while (state_->in_flight < most_in_flight && !state_->missing.empty()) {
    Range& rest = state_->missing.back();
    const Range chunk{rest.start, std::min<uint64_t>(rest.end, rest.start + stub_.files().chunk_size())};
    rest.start = chunk.end;
    if (rest.empty()) state_->missing.pop_back();
    ++state_->in_flight;
    stub_.files().read(state_->fd, state_->start + chunk.start, chunk.size(),
                       [state = state_, chunk](const std::optional<Bytes>& data) { state->take(chunk, data); });
  }
}

std::optional<Fd> Download::advance() {
  constexpr int kMostFailures = 20;
  const State& state = *state_;
  if (!state.size) {
    if (state.in_flight == 0 && paths_.empty()) return Fd();
    if (state.in_flight == 0) open_next();
    // As a rule a side file is in none of its places, which takes one round trip to find out this way.
    while (file_.side && !paths_.empty() && !stub_.link().in_lockstep()) open_next();
    return std::nullopt;
  }
  const bool untouched = state.received == 0 && state.in_flight == 0;
  const bool complete = state.received == *state.size;
  Fd file =
      untouched ? find_cached_file(file_.build_id, state.size_is_bound ? std::nullopt : state.size, cached_as()) : Fd();
  if (!file && complete) file = keep(state.content);
  if (!file && !complete && state.failures_in_a_row <= kMostFailures) {
    request_chunks();
    return std::nullopt;
  }
  stub_.files().close(state.fd);
  return file;
}

Fd Download::keep(const Bytes& content) const {
  return file_.side && file_.build_id.empty() ? Fd::in_memory(content) : add_cached_file(content, cached_as());
}

Fd Download::finish() {
  for (;;) {
    if (std::optional<Fd> file = advance()) return std::move(*file);
    if (state_->in_flight > 0) stub_.link().poll(now() + stub_.link().timeout());
  }
}

std::optional<DownloadProgress> Download::progress() const {
  if (!state_->size) return std::nullopt;
  return DownloadProgress{std::string(base_name(file_.path)), state_->received,
                          state_->size_is_bound ? state_->received : *state_->size};
}

}  // namespace pmp
