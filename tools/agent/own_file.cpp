#include "agent/own_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "capture/agent/protocol/channel.h"

namespace pmp::agent {
namespace {

/// The id of the gdbserver that has written a file with this name, if it is an agent's.
std::optional<int> uploader_of(std::string_view name) {
  if (!name.starts_with(kNamePrefix)) return std::nullopt;
  const auto [uploader, random] = cut(name.substr(kNamePrefix.size()), '-');
  return parse_integer(random, 16) ? parse_integer<int>(uploader) : std::nullopt;
}

/// A gdbserver has one client at a time. So no upload is under way through ours, nor through one that has gone.
bool is_stale(int uploader, int own_gdbserver) {
  const auto name_of = [](int pid) { return read_file(fmt::format("/proc/{}/comm", pid)); };
  return uploader == own_gdbserver || name_of(uploader) != name_of(own_gdbserver);
}

/// If gdbserver is killed as it starts the agent, init becomes the agent's tracer, and may leave it stopped before its
/// first instruction. No agent that has begun its work can be hit: its file is gone.
void kill_agents_that_never_began(const struct stat& upload) {
  for (const int pid : numbered_entries("/proc")) {
    struct stat program {};
    if (stat(fmt::format("/proc/{}/exe", pid).c_str(), &program) != 0) continue;
    if (program.st_dev == upload.st_dev && program.st_ino == upload.st_ino) kill(pid, SIGKILL);
  }
}

void remove_stale_uploads_in(const std::string& directory) {
  for (const std::string& name : directory_entries(directory)) {
    const auto uploader = uploader_of(name);
    const std::string path = fmt::format("{}/{}", directory, name);
    struct stat status {};
    if (!uploader || !is_stale(*uploader, getppid()) || lstat(path.c_str(), &status) != 0) continue;
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1) continue;
    // gdbserver may still have it open, and would keep its space.
    const Fd emptied(open(path.c_str(), O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC));
    if (!emptied && errno == ETXTBSY) kill_agents_that_never_began(status);
    unlink(path.c_str());
  }
}

}  // namespace

std::string remove_own_file() {
  const std::string path = read_link("/proc/self/exe");
  if (uploader_of(base_name(path))) unlink(path.c_str());
  return std::string(directory_name(path));
}

void remove_stale_uploads(const std::string& directory) {
  remove_stale_uploads_in(directory);
  for (const std::string_view usual : kUsualDirectories) remove_stale_uploads_in(std::string(usual));
}

}  // namespace pmp::agent
