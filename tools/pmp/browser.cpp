#include "pmp/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/cache_series.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

/// False if it can't be started, or fails at once, as xdg-open does where there is no desktop.
bool start_browser(std::string_view command, const std::string& path) {
  constexpr int kPatienceMs = 400;
  constexpr int kStepMs = 5;
  std::vector<std::string> words;
  for (const std::string_view word : split(command, ' ')) {
    std::string& added = words.emplace_back(word);
    if (const size_t at = added.find("%s"); at != std::string::npos) added.replace(at, 2, path);
  }
  if (words.empty()) return false;
  if (!contains(command, "%s")) words.push_back(path);
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  // It outlives pmp, so it must hold neither the terminal nor a pipe.
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&streams, fd, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &streams, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return false;
  int status = 0;
  for (int waited = 0; waited < kPatienceMs && waitpid(pid, &status, WNOHANG) == 0; waited += kStepMs)
    usleep(kStepMs * 1000);
  return status == 0;
}

}  // namespace

std::string path_for_page(std::string_view ending) {
  std::string path = CacheSeries("pages", "page-").add(ending);
  if (path.empty()) fail("there is no cache directory for the page; give it a place with -o FILE{}", ending);
  return path;
}

void open_in_browser(const std::string& path) {
  const std::string whole = std::filesystem::absolute(path).string();
  const std::string commands = environment("BROWSER", "xdg-open:wslview:x-www-browser");
  for (const std::string_view command : split(commands, ':')) {
    if (start_browser(command, whole)) return tell(fmt::format("opening {}", whole));
  }
  tell(fmt::format("no browser would start (tried {}); set BROWSER, or open {} yourself", commands, whole));
}

}  // namespace pmp
