#pragma once

#include <functional>
#include <optional>
#include <set>

#include "rsp/wire/link.h"

namespace pmp {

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
  /// Waits. Empty if the file can't be read.
  Bytes read_now(const std::string& path);

 private:
  void read_rest(int fd, Bytes so_far, int requests, OnData done);

  Link& link_;
  size_t chunk_size_;
  std::set<int> open_;
};

}  // namespace pmp
