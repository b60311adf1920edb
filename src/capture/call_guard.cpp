#include "capture/call_guard.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace pmp {

bool CallGuard::observe(Nanos time, const TaskStat& stat) {
  // The kernel counts in steps of 10 ms, so this averages over the last half second of CPU time.
  constexpr double kStepsAveraged = 50;
  const bool first = system_time_ < 0;
  const Nanos system = stat.system_time - std::exchange(system_time_, stat.system_time);
  const Nanos used = stat.cpu_time - std::exchange(cpu_time_, stat.cpu_time);
  if (first || used <= 0) return false;
  const double steps = ratio(used, 10 * kMillisecond);
  steps_ = std::min(steps_ + steps, std::max(kStepsAveraged, steps));
  system_share_ += (ratio(system, used) - system_share_) * steps / steps_;
  if (system > 0 && time < away_until_) away_until_ = time + quiet_needed_;
  return system > 0;
}

void CallGuard::stay_away(Nanos time) {
  // Each further harm quadruples the wait, so there are few even in a very long run.
  constexpr Nanos kLongestQuiet = 3600 * kSecond;
  quiet_needed_ = std::clamp(4 * quiet_needed_, kSecond, kLongestQuiet);
  away_until_ = time + quiet_needed_;
}

void CallGuard::note_short_count(Nanos time, std::string_view call) {
  call_ = call;
  suspect_ = true;
  if (++harms_ > kHarmsByChance || !sees_kernel_stacks_) stay_away(time);
}

void CallGuard::note_eintr(Nanos time, std::string_view call) {
  call_ = call;
  if (++harms_ > kHarmsByChance) stay_away(time);
}

void CallGuard::note_repeat(Nanos time, Nanos span, std::string_view call, const ShortCount& count) {
  constexpr Nanos kPerByte = 4;  // About what random bytes cost on a PC.
  constexpr uint64_t kMostBytes = uint64_t{1} << 31;
  constexpr int kMostDoublings = 16;
  if (harms_ == 0) call_ = call;
  repeats_ = 2 * count.done >= count.asked ? 0 : repeats_ + 1;
  // The work that is thrown away must stay a small part of the call's share,
  const Nanos length = static_cast<Nanos>(std::min(count.asked, kMostBytes)) * kPerByte;
  Nanos rest = length > span / 10 ? 8 * length : 0;
  // and on a machine that is much slower than thought, the call must still end.
  if (repeats_ >= kManyRepeats) rest = std::max(rest, span) << std::min(repeats_ - kManyRepeats, kMostDoublings);
  repeat_ends_ = time + rest;
}

bool CallGuard::leaves_alone(Nanos time) const {
  // If the repeats go on, the kernel stack does not show this call.
  return time < away_until_ || (time < repeat_ends_ && (!sees_kernel_stacks_ || repeats_ >= kManyRepeats));
}

bool CallGuard::next_sample_is_in_call() {
  owed_to_call_ += system_share_;
  const bool in_call = owed_to_call_ >= 0.5;
  if (in_call) owed_to_call_ -= 1;
  return in_call;
}

std::string_view call_in_kernel_stack(std::string_view frames, std::string_view learned) {
  struct Marker {
    std::string_view function;  ///< A part of its name.
    std::string_view call;
  };
  // The outer functions come first, since they use the inner ones.
  constexpr auto kAlways = std::to_array<Marker>({{"sendfile", "sendfile"},
                                                  {"copy_file_range", "copy_file_range"},
                                                  {"sys_splice", "splice"},
                                                  {"do_splice", "splice"},
                                                  {"sys_sendmsg", "sendmsg"},
                                                  {"sys_sendmmsg", "sendmmsg"},
                                                  {"sys_send", "sendto"},
                                                  {"pipe_write", "write"},
                                                  {"sock_write", "write"},
                                                  {"tty_write", "write"}});
  // Whether these return short depends on arguments, which the kernel stack does not show.
  constexpr auto kOnceLearned = std::to_array<Marker>({{"sys_recv", "recv"},
                                                       {"get_random_bytes_user", "getrandom"},
                                                       {"get_random_bytes_user", "read"},
                                                       {"random_read", "read"},
                                                       {"read_zero", "read"},
                                                       {"read_iter_zero", "read"},
                                                       {"getevents", "getevents"}});
  for (const auto& [function, call] : kAlways) {
    if (contains(frames, function)) return call;
  }
  for (const auto& [function, call] : kOnceLearned) {
    if (contains(learned, call) && contains(frames, function)) return learned;
  }
  const size_t at = learned.empty() ? std::string_view::npos : frames.find(learned);
  return at != std::string_view::npos && frames.substr(0, at).ends_with("sys_") && learned != "read" ? learned : "";
}

}  // namespace pmp
