#include "pmp/browser.h"

#include <fcntl.h>

#include <filesystem>

#include "base/cache_series.h"
#include "base/child.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

/// False if it can't be started, or fails at once, as xdg-open does where there is no desktop.
bool start_browser(std::string_view command, const std::string& path) try {
  constexpr Nanos kPatience = 400 * kMillisecond;
  std::vector<std::string> words;
  for (const std::string_view word : split(command, ' ')) {
    std::string& added = words.emplace_back(word);
    if (const size_t at = added.find("%s"); at != std::string::npos) added.replace(at, 2, path);
  }
  if (words.empty()) return false;
  if (!contains(command, "%s")) words.push_back(path);

  // It outlives pmp, so it must hold neither the terminal nor a pipe.
  const Fd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  Child browser(words, {.input = null.get(), .output = null.get(), .errors = null.get(), .own_session = true});
  browser.leave_running();
  if (browser.exec_error() != 0) return false;
  browser.wait(kPatience);
  return browser.wait_status().value_or(0) == 0;
} catch (const Error&) {
  return false;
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
