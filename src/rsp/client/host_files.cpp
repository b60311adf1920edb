#include "rsp/client/host_files.h"

#include <cerrno>
#include <utility>

#include "base/text.h"

namespace pmp {
namespace {

// The protocol has numbers of its own: see "File-I/O Remote Protocol Extension" in gdb's manual.
constexpr unsigned kReadAndWrite = 0x2;
constexpr unsigned kWriteNewFile = 0x1 | 0x200 | 0x800;
constexpr int kNoSpace = 28;
constexpr int kNameTooLong = 91;

/// Replies are "Fresult", "Fresult;data" or "F-1,errno".
FileResult result_of(const Reply& reply) {
  if (!reply.data.starts_with('F')) return {};
  const auto [value, error] = cut(cut(ByteView(reply.data).substr(1), ';').first, ',');
  return {parse_integer<int>(value, 16).value_or(-1), parse_integer<int>(error, 16).value_or(0)};
}

/// The result is the data's size. It shows a zero byte that the line has lost, which the packet's checksum does not.
std::optional<Bytes> data_of(const Reply& reply) {
  Bytes data = unescape_binary(cut(reply.data, ';').second);
  if (std::cmp_not_equal(result_of(reply).value, data.size())) return std::nullopt;
  return data;
}

}  // namespace

std::string FileResult::problem() const {
  // Up to there, the numbers are Linux's.
  constexpr int kLastShared = 30;
  if (error == kNameTooLong) return errno_text(ENAMETOOLONG);
  return error > 0 && error <= kLastShared ? errno_text(error) : "refused by the stub";
}

void HostFiles::open(const std::string& path, unsigned flags, unsigned mode,
                     std::function<void(const FileResult&)> done) {
  if (path.size() > chunk_size_) return done({kNone, kNameTooLong});
  link_.send(fmt::format("vFile:open:{},{:x},{:x}", to_hex(path), flags, mode),
             [this, done = std::move(done)](const Reply& reply) {
               const FileResult result = result_of(reply);
               if (result) open_.insert(result.value);
               done(result);
             });
}

void HostFiles::open(const std::string& path, std::function<void(int)> done) {
  open(path, 0, 0, [done = std::move(done)](const FileResult& result) { done(result ? result.value : kNone); });
}

FileResult HostFiles::open_now(const std::string& path, unsigned flags, unsigned mode) {
  const auto opened = std::make_shared<std::optional<FileResult>>();
  open(path, flags, mode, [opened](const FileResult& result) { *opened = result; });
  link_.wait([&] { return opened->has_value(); });
  return **opened;
}

bool HostFiles::are_served() {
  // No such file can exist, so there is nothing to close. An empty name would do as well, but lldb-server rejects it.
  return link_.call(fmt::format("vFile:open:{},0,0", to_hex("/dev/null/none"))).data.starts_with('F');
}

FileResult HostFiles::create_now(const std::string& path, unsigned mode) { return open_now(path, kWriteNewFile, mode); }

FileResult HostFiles::open_for_writing_now(const std::string& path) { return open_now(path, kReadAndWrite, 0); }

void HostFiles::write(int fd, uint64_t offset, ByteView data, std::function<void(const FileResult&)> done, int tries) {
  link_.send(fmt::format("vFile:pwrite:{:x},{:x},{}", fd, offset, escape_binary(data)),
             [this, fd, offset, tries, bytes = Bytes(data), done = std::move(done)](const Reply& reply) {
               const FileResult result = result_of(reply);
               if (result && static_cast<size_t>(result.value) == bytes.size()) return done(result);
               if (tries > 1) return write(fd, offset, bytes, done, tries - 1);
               done(result ? FileResult{-1, kNoSpace} : result);
             });
}

void HostFiles::unlink(const std::string& path) { link_.send("vFile:unlink:" + to_hex(path)); }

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

void HostFiles::read_start(const std::string& path, size_t size, OnData done) {
  open(path, [this, size, done = std::move(done)](int fd) {
    read(fd, 0, size, done);
    close(fd);
  });
}

Bytes HostFiles::await_data(const std::function<void(OnData)>& request) {
  const auto content = std::make_shared<std::optional<Bytes>>();
  request([content](const std::optional<Bytes>& data) { *content = data.value_or(""); });
  link_.wait([&] { return content->has_value(); });
  return **content;
}

Bytes HostFiles::read_now(const std::string& path) {
  return await_data([&](OnData done) { read_whole(path, std::move(done)); });
}

Bytes HostFiles::read_start_now(const std::string& path, size_t size) {
  return await_data([&](OnData done) { read_start(path, size, std::move(done)); });
}

Bytes HostFiles::read_link_now(const std::string& path) {
  return await_data([&](OnData done) { read_link(path, std::move(done)); });
}

}  // namespace pmp
