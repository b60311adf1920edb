#include "pmp/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/environment.h"
#include "base/text.h"

namespace pmp {

void tell(std::string_view message) { std::fputs(fmt::format("pmp: {}\n", printable(message)).c_str(), stderr); }

Style style_of(int fd) {
  constexpr size_t kUsualWidth = 80;
  if (isatty(fd) == 0) return {};
  winsize size{};
  ioctl(fd, TIOCGWINSZ, &size);
  return {environment("NO_COLOR").empty() && environment("TERM") != "dumb",
          size.ws_col == 0 ? kUsualWidth : size.ws_col};
}

bool is_in_foreground(int terminal) {
  const pid_t foreground = tcgetpgrp(terminal);
  return foreground <= 0 || foreground == getpgrp();
}

}  // namespace pmp
