#include "rsp/client/host_files.h"

#include "base/text.h"

namespace pmp {
namespace {

/// Replies are "Fresult", "Fresult;data" or "F-1,errno".
std::optional<int> result_of(const Reply& reply) {
  if (!reply.data.starts_with('F')) return std::nullopt;
  const auto result = parse_integer<int>(cut(ByteView(reply.data).substr(1), ';').first, 16);
  return result >= 0 ? result : std::nullopt;
}

std::optional<Bytes> data_of(const Reply& reply) {
  if (!result_of(reply)) return std::nullopt;
  return unescape_binary(cut(reply.data, ';').second);
}

}  // namespace

void HostFiles::open(const std::string& path, std::function<void(int)> done) {
  if (path.size() > chunk_size_) return done(kNone);
  link_.send(fmt::format("vFile:open:{},0,0", to_hex(path)), [this, done = std::move(done)](const Reply& reply) {
    const auto fd = result_of(reply);
    if (fd) open_.insert(*fd);
    done(fd.value_or(kNone));
  });
}

void HostFiles::close(int fd) {
  if (open_.erase(fd) != 0) link_.send(fmt::format("vFile:close:{:x}", fd));
}

void HostFiles::close_all() {
  while (!open_.empty()) close(*open_.begin());
}

void HostFiles::read(int fd, uint64_t offset, size_t size, OnData done) {
  if (fd == kNone) return done(std::nullopt);
  link_.send(fmt::format("vFile:pread:{:x},{:x},{:x}", fd, std::min(size, chunk_size_), offset),
             [done = std::move(done)](const Reply& reply) { done(data_of(reply)); });
}

void HostFiles::size_of(int fd, std::function<void(std::optional<uint64_t>)> done) {
  link_.send(fmt::format("vFile:fstat:{:x}", fd), [done = std::move(done)](const Reply& reply) {
    constexpr size_t kSizeOffset = 28;  // In the protocol's struct stat, which is big-endian.
    const Bytes status = data_of(reply).value_or("");
    if (status.size() < kSizeOffset + 8) return done(std::nullopt);
    done(__builtin_bswap64(load_number(&status[kSizeOffset], 8)));
  });
}

void HostFiles::read_link(const std::string& path, OnData done) {
  link_.send("vFile:readlink:" + to_hex(path), [done = std::move(done)](const Reply& reply) { done(data_of(reply)); });
}

void HostFiles::read_rest(int fd, Bytes so_far, int requests, OnData done) {
  constexpr size_t kLargestText = 16 << 20;
  constexpr int kMostRequests = 8192;
  const size_t offset = so_far.size();
  read(fd, offset, chunk_size_,
       [this, fd, requests, so_far = std::move(so_far),
        done = std::move(done)](const std::optional<Bytes>& more) mutable {
         if (so_far.size() > kLargestText || requests == kMostRequests) {
           fail<LinkError>("the stub sends a file of /proc that has no end (over 16 MiB or 8,192 pieces)");
         }
         if (more && !more->empty()) return read_rest(fd, std::move(so_far) + *more, requests + 1, std::move(done));
         close(fd);
         done(more && more->empty() ? std::optional(std::move(so_far)) : std::nullopt);
       });
}

void HostFiles::read_whole(const std::string& path, OnData done) {
  open(path, [this, done = std::move(done)](int fd) { read_rest(fd, {}, 0, done); });
}

Bytes HostFiles::read_now(const std::string& path) {
  const auto content = std::make_shared<std::optional<Bytes>>();
  read_whole(path, [content](const std::optional<Bytes>& data) { *content = data.value_or(""); });
  link_.wait([&] { return content->has_value(); });
  return **content;
}

}  // namespace pmp
