#pragma once

#include <cstdint>
#include <ctime>

namespace pmp {

/// A duration, or a time on the monotonic clock.
using Nanos = int64_t;

constexpr Nanos kMicrosecond = 1'000;
constexpr Nanos kMillisecond = 1'000'000;
constexpr Nanos kSecond = 1'000'000'000;
constexpr Nanos kNever = INT64_MAX / 2;

constexpr Nanos from_timespec(const timespec& time) { return time.tv_sec * kSecond + time.tv_nsec; }

inline Nanos read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return from_timespec(time);
}

inline Nanos now() { return read_clock(CLOCK_MONOTONIC); }

inline timespec to_timespec(Nanos time) {
  return {static_cast<time_t>(time / kSecond), static_cast<long>(time % kSecond)};
}

constexpr double to_seconds(Nanos time) { return static_cast<double>(time) / kSecond; }
constexpr Nanos from_seconds(double seconds) { return static_cast<Nanos>(seconds * kSecond); }

/// part / whole, and 0 for an empty whole.
template <typename Part, typename Whole>
constexpr double ratio(Part part, Whole whole) {
  return whole == 0 ? 0.0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace pmp
