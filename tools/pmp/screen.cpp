#include "pmp/screen.h"

#include <fcntl.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cwchar>

#include "base/error.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include "pmp/terminal.h"

namespace pmp {
namespace {

FILE* open_both_ways(int terminal) {
  // Standard error may have been opened for writing only.
  const char* name = ttyname(terminal);
  int fd = open("/dev/tty", O_RDWR | O_CLOEXEC);
  if (fd < 0 && name != nullptr) fd = open(name, O_RDWR | O_CLOEXEC | O_NOCTTY);
  return fdopen(fd < 0 ? fcntl(terminal, F_DUPFD_CLOEXEC, 0) : fd, "r+");
}

}  // namespace

Screen::Screen(int terminal) : file_(open_both_ways(terminal), fclose) {
  // Names are UTF-8, as is all that pmp prints.
  if (std::setlocale(LC_CTYPE, "") == nullptr || std::string_view(nl_langinfo(CODESET)) != "UTF-8")
    std::setlocale(LC_CTYPE, "C.UTF-8");
  // A small system has few descriptions, and every terminal of today understands these two.
  for (const char* kind : {static_cast<const char*>(nullptr), "xterm", "vt100"}) {
    if (screen_ == nullptr && file_) screen_ = newterm(kind, file_.get(), file_.get());
  }
  if (screen_ == nullptr) fail("--live has no description of this terminal; install ncurses-base, or set TERMINFO");
  // ncurses' handler would interrupt the sampling thread's system calls. The size is polled instead.
  std::signal(SIGWINCH, SIG_DFL);
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  colour_ = style_of(terminal).colour && has_colors() && start_color() == OK && use_default_colors() == OK;
  if (colour_) {
    init_pair(1, COLOR_CYAN, -1);
    init_pair(2, COLOR_YELLOW, -1);
  }
}

Screen::~Screen() {
  leave();
  delscreen(screen_);
}

void Screen::leave() {
  if (!isendwin()) endwin();
}

bool Screen::adapt_size() {
  winsize size{};
  if (ioctl(fileno(file_.get()), TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 &&
      is_term_resized(size.ws_row, size.ws_col)) {
    resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
  }
  const bool changed = width_ != COLS || height_ != LINES;
  width_ = COLS;
  height_ = LINES;
  return changed;
}

void Screen::begin_frame() { werase(stdscr); }

void Screen::go_to(int row) { row_is_full_ = wmove(stdscr, row, 0) != OK; }

void Screen::put(std::string_view text, Ink ink) {
  const std::array<attr_t, 6> attributes{A_NORMAL,
                                         A_BOLD,
                                         A_DIM,
                                         A_REVERSE,
                                         static_cast<attr_t>(colour_ ? COLOR_PAIR(1) : 0),
                                         static_cast<attr_t>(colour_ ? COLOR_PAIR(2) : 0)};
  wattrset(stdscr, static_cast<int>(attributes[static_cast<size_t>(ink)]));
  std::mbstate_t state{};
  while (!text.empty() && !row_is_full_) {
    wchar_t letter = L'?';
    size_t length = std::mbrtowc(&letter, text.data(), text.size(), &state);
    if (length == 0 || length > text.size()) {
      length = 1;
      state = {};
    }
    text.remove_prefix(length);
    if (wcwidth(letter) < 0) letter = L'?';
    const int room = width_ - getcurx(stdscr) - wcwidth(letter);
    if (room >= 0) waddnwstr(stdscr, &letter, 1);
    row_is_full_ = room <= 0;
  }
}

void Screen::end_frame(bool afresh) {
  if (afresh) clearok(curscr, true);
  wrefresh(stdscr);
}

std::optional<int> Screen::read_key(int milliseconds) {
  int key = wgetch(stdscr);
  if (key == ERR) {
    pollfd input{fileno(file_.get()), POLLIN, 0};
    const bool ready = poll(&input, 1, milliseconds) > 0;
    key = wgetch(stdscr);
    // A terminal that has hung up is always ready.
    if (ready && key == ERR) poll(nullptr, 0, milliseconds);
  }
  switch (key) {
    case KEY_UP: return kUp;
    case KEY_DOWN: return kDown;
    case KEY_PPAGE: return kPageUp;
    case KEY_NPAGE: return kPageDown;
    case KEY_HOME: return kHome;
    case KEY_BACKSPACE:
    case 0x7f: return kBackspace;
    case KEY_ENTER:
    case '\r': return kEnter;
    default: return key >= 0 && key < kUp ? std::optional(key) : std::nullopt;
  }
}

}  // namespace pmp
