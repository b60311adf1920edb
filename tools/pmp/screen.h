#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string_view>

struct screen;

namespace pmp {

/// The whole terminal, through ncurses, whose macros stay behind this header.
class Screen {
 public:
  enum class Ink : uint8_t { normal, bold, dim, bar, accent, warning };
  /// Other keys are their byte.
  enum Key : int {
    kBackspace = 8,
    kEnter = '\n',
    kRedraw = 12,
    kEscape = 27,
    kUp = 256,
    kDown,
    kPageUp,
    kPageDown,
    kHome
  };

  /// Throws if `terminal`, a file descriptor, is of no known kind.
  explicit Screen(int terminal);
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  /// Gives the terminal back as it was, until the next frame.
  void leave();
  /// True if the terminal has another size than in the last frame.
  bool adapt_size();
  int width() const { return width_; }
  int height() const { return height_; }

  void begin_frame();
  void go_to(int row);
  /// Continues the row with printable text, as far as it fits.
  void put(std::string_view text, Ink ink = Ink::normal);
  void end_frame(bool afresh);

  /// Waits for at most that long.
  std::optional<int> read_key(int milliseconds);

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  ::screen* screen_ = nullptr;
  bool colour_ = false;
  bool row_is_full_ = false;
  int width_ = 0;
  int height_ = 0;
};

}  // namespace pmp
