#include "agent/reporter.h"

#include <unistd.h>

#include "base/error.h"
#include "capture/local/scheduling.h"

namespace pmp::agent {
namespace {

/// With more than this waiting for the link, snapshots stay in the queue, which has a limit of its own.
constexpr size_t kMostWaiting = 1 << 20;

}  // namespace

Reporter::Reporter(ChannelFile& channel, const LinkSettings& link, std::vector<Command> commands, CaptureQueue& queue,
                   Control& control)
    : channel_(channel),
      link_(link),
      queue_(queue),
      control_(control),
      encoder_(link_.byte_time > 0 ? CodeFile::kShortHeadSize : CodeFile::kHeadSize),
      pacer_(link_.latency, link_.byte_time) {
  for (Command& command : commands) obey(std::move(command));
  thread_ = std::thread([this] { run(); });
}

Reporter::~Reporter() {
  change([this] { closing_ = true; });
  thread_.join();
}

template <typename Change>
void Reporter::change(Change apply) {
  {
    const std::scoped_lock lock(mutex_);
    apply();
    has_news_ = true;
  }
  changed_.notify_all();
}

void Reporter::report_opened(const Target& target) {
  change([&] {
    opened_ = {target.arch(), target.executable()};
    status_ = AgentStatus::sampling;
  });
}

void Reporter::report_finished() {
  change([&] { status_ = AgentStatus::finished; });
}

bool Reporter::has_lost_host() {
  const std::scoped_lock lock(mutex_);
  return host_ == Host::silent;
}

void Reporter::wait_for_quit() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return host_ != Host::listening; });
}

void Reporter::obey(Command command) {
  if (auto* hint = std::get_if<Hint>(&command)) return queue_.hints().set(hint->tid, std::move(hint->hint));
  change([&] {
    if (const auto* start = std::get_if<Start>(&command)) control_.paused = start->paused;
    if (const auto* pause = std::get_if<Pause>(&command)) control_.paused = pause->paused;
    if (std::holds_alternative<Quit>(command)) host_ = Host::done;
    if (std::holds_alternative<Finish>(command) || host_ == Host::done) ++control_.quits;
  });
}

void Reporter::send_round() {
  std::unique_lock lock(mutex_);
  const AgentStatus status = status_ == AgentStatus::sampling && control_.paused ? AgentStatus::paused : status_;
  const auto opened = std::exchange(opened_, std::nullopt);
  lock.unlock();

  if (opened) encoder_.add_opened(opened->first, opened->second);

  const bool is_last = status == AgentStatus::finished;
  if (channel_.waiting() < kMostWaiting || is_last) {
    const CaptureQueue::Batch batch = queue_.take();
    for (const ProcessInfo& process : batch.processes) encoder_.add(process);
    // A sample's hold comes right after it, when its thread is still the current one.
    auto hold = batch.holds.begin();
    for (const Snapshot& snapshot : batch.snapshots) {
      encoder_.add(snapshot);
      if (hold != batch.holds.end() && hold->tid == snapshot.tid) encoder_.add(*hold++);
    }
    while (hold != batch.holds.end()) encoder_.add(*hold++);
    for (const ThreadUsage& usage : batch.usages) encoder_.add(usage);
  }
  const Facts facts = queue_.facts();
  encoder_.add(facts);
  if (std::exchange(reported_, status) != status) encoder_.add(status);
  channel_.send(encoder_.take());
  control_.shortest_slot =
      pacer_.update({now(), facts.count(fact::kTicks), channel_.produced(), channel_.acknowledged()});
}

void Reporter::run() {
  block_signals_here();
  wake_promptly();
  try {
    while (channel_.silence() < link_.lease) {
      send_round();
      {
        std::unique_lock lock(mutex_);
        changed_.wait_for(lock, std::chrono::nanoseconds(timer_.next(link_.period)), [this] { return has_news_; });
        if (closing_) return;
        if (std::exchange(has_news_, false)) timer_.hurry();
      }
      for (Command& command : channel_.receive()) obey(std::move(command));
    }
  } catch (const std::exception& error) {
    complain(error.what());
  }
  change([this] {
    if (host_ == Host::listening) host_ = Host::silent;
    ++control_.quits;
  });
}

void complain(std::string_view problem) { Fd(dup(STDERR_FILENO)).write_all(fmt::format("pmp-agent: {}\n", problem)); }

}  // namespace pmp::agent
