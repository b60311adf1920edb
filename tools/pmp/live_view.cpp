#include "pmp/live_view.h"

#include <unistd.h>

#include "base/environment.h"
#include "base/error.h"
#include "pmp/progress.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

constexpr int kRoundMs = 50;

int view_terminal() { return isatty(STDERR_FILENO) != 0 ? STDERR_FILENO : STDOUT_FILENO; }

}  // namespace

void LiveView::require_terminal() {
  if (isatty(view_terminal()) == 0 || environment("TERM") == "dumb")
    fail<UsageError>("--live needs a terminal; leave it out, or stream the samples with -f jsonl");
  if (!is_in_foreground(view_terminal())) fail<UsageError>("--live needs the terminal; run pmp in the foreground");
}

LiveView::LiveView(const Target& target, const CaptureQueue& queue, Control& control, const ReportOptions& options)
    : target_(target), queue_(queue), control_(control), screen_(view_terminal()), panel_(options), thread_([this] {
        run();
      }) {}

LiveView::~LiveView() {
  done_ = true;
  thread_.join();
}

void LiveView::feed(ByteView piece) {
  const std::scoped_lock lock(mutex_);
  if (!done_) pieces_.emplace_back(piece);
}

void LiveView::run() {
  block_signals_here();
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
  std::string failure;
  try {
    while (!done_) step();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  done_ = true;
  screen_.leave();
  control_.on_screen = false;
  if (!failure.empty()) tell(fmt::format("the live view has failed ({}); sampling goes on until Ctrl-C", failure));
}

void LiveView::step() {
  if (control_.suspending || !is_in_foreground(view_terminal())) {
    screen_.leave();
    control_.on_screen = false;
    stale_ = true;
    usleep(kRoundMs * 1000);
    return;
  }
  control_.on_screen = true;
  catch_up();
  const std::string now_state = state();
  if (screen_.adapt_size() || stale_ || now_state != shown_state_) {
    screen_.begin_frame();
    panel_.draw(screen_, profile_, now_state);
    screen_.end_frame(std::exchange(afresh_, false));
    shown_state_ = now_state;
    stale_ = false;
  }
  if (const std::optional<int> key = screen_.read_key(kRoundMs)) handle(*key);
}

void LiveView::catch_up() {
  const Nanos start = now();
  if (start < next_summary_ && !outdated_) return;
  std::unique_lock lock(mutex_);
  const std::vector<Bytes> pieces = std::exchange(pieces_, {});
  lock.unlock();
  if (pieces.empty() && !outdated_) return;
  for (const Bytes& piece : pieces) profile_.feed(piece);
  panel_.summarise(profile_);
  outdated_ = false;
  stale_ = true;
  // However large the profile, the view takes at most a twentieth of a CPU.
  next_summary_ = start + 20 * (now() - start);
}

void LiveView::handle(int key) {
  stale_ = true;
  afresh_ = key == Screen::kRedraw;
  // Signals, unlike flags, also end the sampling thread's waits.
  if (panel_.is_typing() || (key != 'q' && key != 'p' && key != ' ' && key != 'r')) {
    outdated_ |= panel_.handle(key);
  } else if (key == 'r') {
    const Facts facts = queue_.facts();
    profile_.reset(facts.number(fact::kDuration), facts.count(fact::kTicks));
    outdated_ = true;
  } else {
    kill(getpid(), key == 'q' ? SIGTERM : SIGUSR1);
  }
}

std::string LiveView::state() const {
  if (std::optional<std::string> transfer = describe_transfer(target_)) return std::move(*transfer);
  if (control_.quits > 0) return "ending";
  return control_.paused ? "paused" : "sampling";
}

}  // namespace pmp
