#include "pmp/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/units.h"
#include "pmp/outputs.h"

namespace pmp {

Progress::Progress(const Target& target, const CaptureQueue& queue, const Control& control, Nanos duration)
    : target_(target), queue_(queue), control_(control), duration_(duration) {
  if (isatty(STDERR_FILENO) != 0) thread_ = std::thread([this] { run(); });
}

Progress::~Progress() {
  {
    const std::scoped_lock lock(mutex_);
    done_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

std::string Progress::line() const {
  constexpr int kBarWidth = 16;
  const Facts facts = queue_.facts();
  std::string text = fmt::format(
      "{} · {:.1f} s{} · {}", control_.paused ? "paused" : "sampling", to_seconds(facts.number(fact::kDuration)),
      duration_ == kNever ? "" : " of " + format_duration(duration_), plural(queue_.samples(), "sample"));
  const auto transfer = target_.transfer();
  if (!transfer) return text + " · Ctrl-C ends it";
  text += fmt::format(" · downloading {} ", printable(transfer->name));
  for (int i = 0; i < kBarWidth; ++i) text += i < ratio(transfer->done, transfer->size) * kBarWidth ? "█" : "░";
  return text + " " + format_size(transfer->size);
}

void Progress::run() {
  block_signals_here();
  bool drawn = false;
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, std::chrono::milliseconds(200), [this] { return done_; })) {
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp()) continue;
    // The cursor goes back, so that a line from the profiled program overwrites this one.
    std::fputs(fmt::format("\r{}\x1b[K\r", abbreviate(line(), style_of(STDERR_FILENO).width - 1)).c_str(), stderr);
    drawn = true;
  }
  if (drawn) std::fputs("\r\x1b[K", stderr);
}

}  // namespace pmp
