#include "ptrace/open_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include <array>

#include "base/text.h"
#include "ptrace/access.h"

namespace pmp {
namespace {

FileKind kind_by_status(const struct statx& status) {
  if (S_ISREG(status.stx_mode)) return FileKind::regular;
  if (S_ISFIFO(status.stx_mode)) return FileKind::pipe;
  if (S_ISSOCK(status.stx_mode)) return FileKind::socket;
  // zero, full, random and urandom, in the kernel's devices.txt.
  const uint32_t minor = status.stx_rdev_minor;
  const bool endless =
      S_ISCHR(status.stx_mode) && status.stx_rdev_major == 1 && (minor == 5 || (minor >= 7 && minor <= 9));
  return endless ? FileKind::endless : FileKind::unknown;
}

bool is_datagram_socket(const std::string& path) {
  std::array<char, 32> name{};
  if (getxattr(path.c_str(), "system.sockprotoname", name.data(), name.size() - 1) < 0) return false;
  const std::string_view protocol = name.data();
  return protocol.starts_with("UDP") || protocol.starts_with("RAW") || protocol == "NETLINK" || protocol == "PACKET";
}

}  // namespace

OpenFile describe_descriptor(int tid, uint64_t descriptor) {
  const auto number = static_cast<uint32_t>(descriptor);
  const std::string path = fmt::format("/proc/{}/fd/{}", tid, number);
  struct statx status {};
  // A file server must not be waited for while the thread is held.
  if (statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &status) != 0) return {};
  const Bytes info = thread_file(tid, fmt::format("fdinfo/{}", number));
  const auto field = [&](std::string_view name, int base) {
    return parse_integer(proc_field(info, name), base).value_or(0);
  };
  OpenFile file{kind_by_status(status), (field("flags", 8) & O_NONBLOCK) == 0};
  file.has_datagrams = file.kind == FileKind::socket && is_datagram_socket(path);
  file.position = field("pos", 10);
  file.size = status.stx_size;
  file.completions = static_cast<uint32_t>(field("CqTail", 10) - field("CqHead", 10));
  return file;
}

}  // namespace pmp
