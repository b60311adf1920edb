#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/environment.h"
#include "base/text.h"

namespace pmp {

Fd::~Fd() {
  if (fd_ < 0) return;
  const int saved = errno;
  ::close(fd_);
  errno = saved;
}

Fd Fd::open(const std::string& path) { return Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)); }

Fd Fd::in_memory(ByteView content) {
  Fd fd(memfd_create("pmp", MFD_CLOEXEC));
  return fd && fd.write_all(content) ? std::move(fd) : Fd();
}

Fd Fd::duplicate() const { return Fd(fcntl(fd_, F_DUPFD_CLOEXEC, 0)); }

std::optional<uint64_t> Fd::size() const {
  struct stat status {};
  if (fstat(fd_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

Bytes Fd::read_at(uint64_t offset, size_t size) const {
  Bytes data(size, '\0');
  size_t have = 0;
  while (have < size) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(fd_, &data[have], size - have, static_cast<off_t>(offset + have)));
    if (got <= 0) break;
    have += static_cast<size_t>(got);
  }
  data.resize(have);
  return data;
}

std::optional<Bytes> Fd::read_rest(size_t limit) const {
  Bytes data;
  std::array<char, 16384> buffer;
  while (data.size() <= limit) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd_, buffer.data(), buffer.size()));
    if (got < 0) return std::nullopt;
    if (got == 0) return data;
    data.append(buffer.data(), static_cast<size_t>(got));
  }
  errno = EFBIG;
  return std::nullopt;
}

bool Fd::write_all(ByteView data) const {
  while (!data.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(write(fd_, data.data(), data.size()));
    if (put < 0) return false;
    data.remove_prefix(static_cast<size_t>(put));
  }
  return true;
}

bool Fd::write_at(uint64_t offset, ByteView data) const {
  return pwrite(fd_, data.data(), data.size(), static_cast<off_t>(offset)) == static_cast<ssize_t>(data.size());
}

bool Fd::truncate(uint64_t size) const { return ftruncate(fd_, static_cast<off_t>(size)) == 0; }

std::optional<Bytes> read_file(const std::string& path, size_t limit) {
  const Fd fd = Fd::open(path);
  return fd ? fd.read_rest(limit) : std::nullopt;
}

std::string read_link(const std::string& path) {
  std::array<char, 4096> buffer;
  const ssize_t size = readlink(path.c_str(), buffer.data(), buffer.size());
  return size < 0 ? std::string() : std::string(buffer.data(), static_cast<size_t>(size));
}

bool is_directory(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::vector<std::string> directory_entries(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return names;
  while (const dirent* entry = readdir(directory)) names.emplace_back(entry->d_name);
  closedir(directory);
  return names;
}

std::vector<int> numbered_entries(const std::string& path) {
  std::vector<int> numbers;
  for (const std::string& name : directory_entries(path)) {
    if (const auto number = parse_integer<int>(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::string cache_directory(std::string_view name) {
  std::string wanted = environment("XDG_CACHE_HOME");
  if (!wanted.starts_with('/')) {
    const std::string home = environment("HOME");
    if (!home.starts_with('/')) return {};
    wanted = home + "/.cache";
  }
  wanted.append("/pmp/").append(name);
  std::string path;
  for (const std::string_view part : split(wanted, '/')) mkdir(path.append("/").append(part).c_str(), 0700);
  return is_directory(path) && access(path.c_str(), W_OK) == 0 ? path : std::string();
}

}  // namespace pmp
