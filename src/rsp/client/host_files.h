#pragma once

#include <functional>
#include <optional>
#include <set>

#include "rsp/wire/link.h"

namespace pmp {

/// The answer to a request that changes a file.
struct FileResult {
  int value = -1;
  int error = 0;  ///< In the protocol's numbering.

  explicit operator bool() const { return value >= 0; }
  /// The error in words.
  std::string problem() const;
};

/// The target's files, through gdbserver's vFile requests. None of them stops the program.
class HostFiles {
 public:
  static constexpr int kNone = -1;
  using OnData = std::function<void(const std::optional<Bytes>&)>;

  HostFiles(Link& link, size_t packet_size) : link_(link), chunk_size_((packet_size - 32) / 2) {}

  /// A read of this size is never cut short, whatever has to be escaped.
  size_t chunk_size() const { return chunk_size_; }

  void open(const std::string& path, std::function<void(int)> done);
  void close(int fd);
  /// gdbserver would keep them open for ever.
  void close_all();
  void read(int fd, uint64_t offset, size_t size, OnData done);
  void size_of(int fd, std::function<void(std::optional<uint64_t>)> done);
  void read_link(const std::string& path, OnData done);
  void read_whole(const std::string& path, OnData done);
  void read_start(const std::string& path, size_t size, OnData done);
  /// Writes at most chunk_size() bytes. It counts as a failure if not all of them are written. It takes several
  /// tries, because a packet's checksum misses a zero byte that the line has lost.
  void write(int fd, uint64_t offset, ByteView data, std::function<void(const FileResult&)> done, int tries = 4);
  void unlink(const std::string& path);

  /// Waits. Whether the stub knows these requests at all.
  bool are_served();

  // These wait. Those that read give nothing if they fail.
  Bytes read_now(const std::string& path);
  Bytes read_start_now(const std::string& path, size_t size);
  Bytes read_link_now(const std::string& path);
  /// For writing. It fails if the file is there already.
  FileResult create_now(const std::string& path, unsigned mode);
  FileResult open_for_writing_now(const std::string& path);

 private:
  void open(const std::string& path, unsigned flags, unsigned mode, std::function<void(const FileResult&)> done);
  FileResult open_now(const std::string& path, unsigned flags, unsigned mode);
  Bytes await_data(const std::function<void(OnData)>& request);
  void read_rest(int fd, Bytes so_far, int requests, OnData done);

  Link& link_;
  size_t chunk_size_;
  std::set<int> open_;
};

}  // namespace pmp
