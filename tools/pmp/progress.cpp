#include "pmp/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/units.h"
#include "pmp/terminal.h"
#include "report/model/harm_text.h"

namespace pmp {

std::optional<std::string> describe_transfer(const Target& target) {
  constexpr int kBarWidth = 16;
  const auto transfer = target.transfer();
  if (!transfer) return std::nullopt;
  std::string text = fmt::format("downloading {} ", printable(transfer->name));
  for (int i = 0; i < kBarWidth; ++i) text += i < ratio(transfer->done, transfer->size) * kBarWidth ? "█" : "░";
  return text + " " + format_size(transfer->size);
}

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
  const Facts facts = queue_.facts();
  std::string text = fmt::format(
      "{} · {:.1f} s{} · {}", control_.paused ? "paused" : "sampling", to_seconds(facts.number(fact::kDuration)),
      duration_ == kNever ? "" : " of " + format_duration(duration_), plural(queue_.samples(), "sample"));
  return text + " · " + describe_transfer(target_).value_or("Ctrl-C ends it");
}

void Progress::run() {
  constexpr std::chrono::milliseconds kRedrawAfter(200);
  block_signals_here();
  bool drawn = false;
  size_t told = 0;
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, kRedrawAfter, [this] { return done_; })) {
    if (!is_in_foreground(STDERR_FILENO)) continue;
    for (const std::vector<Harm> harms = queue_.facts().harms(fact::kHarmed); told < harms.size(); ++told) {
      std::fputs("\r\x1b[K", stderr);
      tell(describe_harm(harms[told]));
    }
    // The cursor goes back, so that a line from the profiled program overwrites this one.
    std::fputs(fmt::format("\r{}\x1b[K\r", abbreviate(line(), style_of(STDERR_FILENO).width - 1)).c_str(), stderr);
    drawn = true;
  }
  if (drawn) std::fputs("\r\x1b[K", stderr);
}

}  // namespace pmp
