#include "capture/gdbserver/stub_clock.h"

#include <algorithm>

#include "base/file.h"
#include "linux/proc_text.h"

namespace pmp {
namespace {

constexpr size_t kLongestStat = 1024;

/// gdbserver's parent, or that of the shell between them.
std::optional<int> find_ssh_server(HostFiles& files) {
  auto stat = TaskStat::parse(files.read_now("/proc/self/stat"));
  for (int generation = 0; stat && generation < 2; ++generation) {
    const int parent = stat->parent;
    stat = TaskStat::parse(files.read_now(fmt::format("/proc/{}/stat", parent)));
    if (stat && (stat->name.starts_with("sshd") || stat->name == "dropbear")) return parent;
  }
  return std::nullopt;
}

bool is_this_machine(HostFiles& files) {
  constexpr const char* kBootId = "/proc/sys/kernel/random/boot_id";
  return files.read_now(kBootId) == read_file(kBootId);
}

}  // namespace

StubClock::StubClock(Session& session, CaptureQueue& queue) : session_(session), queue_(queue) {
  HostFiles& files = session_.files();
  const bool has_schedstat = cpu_time_in(files.read_now("/proc/self/schedstat")).has_value();
  shares_cpus_ = !session_.link().in_lockstep() && is_this_machine(files);
  std::vector<std::string> processes{"self"};
  if (const auto server = session_.link().traits().spawned ? find_ssh_server(files) : std::nullopt)
    processes.push_back(std::to_string(*server));
  for (const std::string& process : processes) {
    files.open(fmt::format("/proc/{}/{}", process, has_schedstat ? "schedstat" : "stat"), [this](int fd) {
      if (fd != HostFiles::kNone) clocks_.push_back({fd});
    });
  }
  session_.link().wait_for_replies();
}

void StubClock::read() {
  // Until the first readings are in, nothing keeps the run within its budget.
  constexpr Nanos kUsualPause = 50 * kMillisecond;
  pause_ = session_.link().in_lockstep() ? 2 * kSecond : std::clamp(2 * pause_, kMillisecond, kUsualPause);
  next_reading_ = now() + pause_;
  const ProfilerTime::Work work = std::exchange(work_, ProfilerTime::Work::ticks);
  if (const auto own =
          shares_cpus_ ? SchedStat::parse(read_file("/proc/thread-self/schedstat").value_or("")) : std::nullopt) {
    const Nanos before = std::exchange(own_waits_, own->waited).value_or(own->waited);
    if (work == ProfilerTime::Work::ticks) waited_ += own->waited - before;
  }
  for (ProcessClock& clock : clocks_) {
    session_.files().read(clock.fd, 0, kLongestStat, [this, work, &clock](const std::optional<Bytes>& text) {
      const std::optional<Nanos> total = cpu_time_in(text.value_or(""));
      const Nanos waited = SchedStat::parse(text.value_or("")).value_or(SchedStat()).waited;
      const Nanos more_waited = std::max<Nanos>(waited - std::exchange(clock.waited, waited), 0);
      const std::optional<Nanos> before = total ? std::exchange(clock.last, total) : std::nullopt;
      if (!total || !before || *total < *before) return;
      used_ += *total - *before;
      if (work == ProfilerTime::Work::ticks) waited_ = std::min(waited_ + more_waited, kNever);
      if (&clock != &clocks_.back()) return;
      queue_.add_profiler_time({used_, work, clocks_.size() > 1 ? more_waited : 0});
      queue_.count(fact::kStubCpuTime, std::exchange(used_, 0));
    });
  }
}

void StubClock::read_if_due() {
  if (now() >= next_reading_) read();
}

void StubClock::restart() {
  for (ProcessClock& clock : clocks_) clock.last.reset();
  own_waits_.reset();
  next_reading_ = 0;
}

}  // namespace pmp
