#include "capture/gdbserver/stub_clock.h"

#include "linux/proc_text.h"

namespace pmp {
namespace {

constexpr size_t kLongestStat = 1024;

}  // namespace

StubClock::StubClock(Session& session, CaptureQueue& queue) : session_(session), queue_(queue) {
  const bool has_schedstat = cpu_time_in(session_.files().read_now("/proc/self/schedstat")).has_value();
  session_.files().open(has_schedstat ? "/proc/self/schedstat" : "/proc/self/stat", [this](int fd) { fd_ = fd; });
  session_.link().wait_for_replies();
}

void StubClock::read() {
  next_reading_ = now() + (session_.link().in_lockstep() ? 2 * kSecond : 50 * kMillisecond);
  const ProfilerTime::Work work = std::exchange(work_, ProfilerTime::Work::ticks);
  session_.files().read(fd_, 0, kLongestStat, [this, work](const std::optional<Bytes>& text) {
    const std::optional<Nanos> total = cpu_time_in(text.value_or(""));
    const std::optional<Nanos> before = total ? std::exchange(last_, total) : std::nullopt;
    if (!total || !before || *total < *before) return;
    queue_.add_profiler_time({*total - *before, work});
    queue_.count(fact::kStubCpuTime, *total - *before);
  });
}

void StubClock::read_if_due() {
  if (now() >= next_reading_) read();
}

void StubClock::restart() {
  last_.reset();
  next_reading_ = 0;
}

}  // namespace pmp
