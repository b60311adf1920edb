#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.h"

namespace pmp {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  /// Opens for reading, without waiting for the writer of a FIFO. On failure errno says why.
  static Fd open(const std::string& path);
  /// A file with no name that holds `content`.
  static Fd in_memory(ByteView content);

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  Fd duplicate() const;

  /// The size, for a regular file.
  std::optional<uint64_t> size() const;
  /// Fewer bytes at the end of the file or on an error.
  Bytes read_at(uint64_t offset, size_t size) const;
  /// From the current position to the end. Nothing on an error or beyond `limit` bytes.
  std::optional<Bytes> read_rest(size_t limit) const;
  /// On failure errno says why.
  bool write_all(ByteView data) const;
  /// With one system call. False unless all is written.
  bool write_at(uint64_t offset, ByteView data) const;
  bool truncate(uint64_t size) const;

 private:
  int fd_ = -1;
};

constexpr size_t kMaxTextFile = size_t{256} << 20;

std::optional<Bytes> read_file(const std::string& path, size_t limit = kMaxTextFile);
/// Empty on failure.
std::string read_link(const std::string& path);
bool is_directory(const std::string& path);
/// Empty if it can't be read.
std::vector<std::string> directory_entries(const std::string& path);
/// The names in a directory that are numbers, ascending, as /proc lists processes and threads.
std::vector<int> numbered_entries(const std::string& path);

/// A directory under the user's cache, made on demand. Empty if there can be none.
std::string cache_directory(std::string_view name);

}  // namespace pmp
