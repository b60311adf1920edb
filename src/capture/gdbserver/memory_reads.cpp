#include "capture/gdbserver/memory_reads.h"

#include <elf.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "base/text.h"
#include "image/elf_head.h"

namespace pmp {
namespace {

/// Linkers put a program's strings just before its table for unwinding. 0 if it has none.
uint64_t end_of_strings(const ElfHead& head) {
  const auto table = std::ranges::find_if(
      head.segments, [](const Segment& each) { return each.type == PT_GNU_EH_FRAME || each.type == PT_ARM_EXIDX; });
  return table == head.segments.end() ? 0 : table->offset;
}

Bytes read_part(Stub& stub, int fd, Range part) {
  const auto content = std::make_shared<Bytes>();
  for (uint64_t at = part.start; at < part.end; at += stub.files().chunk_size()) {
    stub.files().read(fd, at, part.end - at,
                      [content](const std::optional<Bytes>& data) { *content += data.value_or(""); });
  }
  stub.link().wait_for_replies();
  return *content;
}

}  // namespace

// From version 13 on it keeps the process's memory open, which shows among its own file descriptors.
bool reads_stop_all_threads(Stub& stub) {
  constexpr int kAround = 6;
  HostFiles& files = stub.files();
  const auto free_fd = std::make_shared<int>();
  files.open("/proc/self/status", [&files, free_fd](int fd) {
    *free_fd = fd;
    files.close(fd);
  });
  stub.link().wait_for_replies();
  const auto memory_is_open = std::make_shared<bool>();
  for (int fd = std::max(*free_fd - 4 * kAround, 3); fd < std::min(*free_fd, 1 << 20) + kAround; ++fd) {
    files.read_link(fmt::format("/proc/self/fd/{}", fd), [memory_is_open](const std::optional<Bytes>& path) {
      *memory_is_open |= path && path->starts_with("/proc/") && contains(*path, "/mem");
    });
  }
  stub.link().wait_for_replies();
  return !*memory_is_open;
}

// Each way of reading memory has a message that the other lacks, in versions 8.2, 10, 13 and 18 at least.
bool reads_will_stop_all_threads(Stub& stub) {
  constexpr std::string_view kOnlyOld = "Failed to temporarily stop inferior threads";
  constexpr std::string_view kOnlyNew = "(readbuf == nullptr) != (writebuf == nullptr)";
  constexpr uint64_t kMostSearched = 256 << 10;
  constexpr uint64_t kHeadSize = 1024;
  const uint64_t step = stub.link().in_lockstep() ? 4 << 10 : 48 << 10;

  const auto fd = std::make_shared<int>(HostFiles::kNone);
  stub.files().open("/proc/self/exe", [fd](int opened) { *fd = opened; });
  stub.link().wait_for_replies();
  uint64_t start = end_of_strings(ElfHead::parse(read_part(stub, *fd, {0, kHeadSize})));
  Bytes strings;
  for (uint64_t searched = 0; start > 0 && searched < kMostSearched; searched += step) {
    const uint64_t end = std::exchange(start, start - std::min(start, step));
    strings.insert(0, read_part(stub, *fd, {start, end}));
    if (contains(strings, kOnlyOld) || contains(strings, kOnlyNew)) break;
  }
  stub.files().close(*fd);
  return contains(strings, kOnlyOld);
}

}  // namespace pmp
