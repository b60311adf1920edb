#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace pmp {

std::string follow_links(std::string path) {
  constexpr int kMostHops = 40;  // As in path_resolution(7).
  for (int hops = 0; hops < kMostHops; ++hops) {
    const std::string target = read_link(path);
    if (target.empty()) break;
    path = target[0] == '/' ? target : fmt::format("{}/{}", directory_name(path), target);
  }
  return path;
}

std::optional<int> descriptor_named(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  const std::string_view directory = directory_name(path);
  return directory == "/dev/fd" || directory == "/proc/self/fd" ? parse_integer<int>(base_name(path)) : std::nullopt;
}

bool is_stream(const std::string& path) {
  struct stat status {};
  return descriptor_named(path) || (stat(path.c_str(), &status) == 0 && S_ISCHR(status.st_mode));
}

std::optional<Fd> inherited_output(const std::string& path) {
  const std::optional<int> fd = descriptor_named(path);
  if (!fd) return std::nullopt;
  // Pipes and devices lose nothing by being opened again, and a socket, which may be pmp's own, is refused by that.
  struct stat status {};
  if (*fd > STDERR_FILENO && (fstat(*fd, &status) != 0 || !S_ISREG(status.st_mode))) return std::nullopt;
  if ((fcntl(*fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    errno = EBADF;
    return Fd();
  }
  return Fd(fcntl(*fd, F_DUPFD_CLOEXEC, 0));
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (std::optional<Fd> inherited = inherited_output(path_)) {
    if (!*inherited) refuse(errno);
    fd_ = std::move(*inherited);
    return;
  }
  if (path_.empty()) refuse(ENOENT);
  struct stat status {};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) refuse(errno);
  if (exists && access(path_.c_str(), W_OK) != 0) refuse(errno);
  if (exists && !S_ISREG(status.st_mode)) {
    fd_ = Fd(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!fd_) refuse(errno);
    return;
  }
  final_path_ = follow_links(path_);
  const std::string draft = fmt::format("{}/.pmp-{}-{}.part", directory_name(final_path_), getpid(), now());
  fd_ = Fd(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd_) refuse(errno);
  draft_path_ = draft;
  if (exists) fchmod(fd_.get(), status.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

void OutputFile::check(const std::string& path) {
  // Opening and closing a FIFO would end its reader's input.
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode) && access(path.c_str(), W_OK) == 0) return;
  const OutputFile probe(path);
}

void OutputFile::write(ByteView data) {
  // A reader that has seen enough, such as head, is no failure.
  if (!fd_.write_all(data) && errno != EPIPE) refuse(errno);
}

void OutputFile::commit() {
  if (draft_path_.empty()) return;
  if (rename(draft_path_.c_str(), final_path_.c_str()) != 0) refuse(errno);
  draft_path_.clear();
}

void OutputFile::refuse(int code) const {
  const char* cure = "choose another path with -o";
  if (code == ENOENT) cure = "make its directory first, or choose another path with -o";
  if (code == ENOSPC || code == EDQUOT) cure = "free some space, or choose another path with -o";
  fail("cannot write {}: {}; {}", path_ == "-" ? "to standard output" : path_, errno_text(code), cure);
}

}  // namespace pmp
