#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <vector>

#include "base/child.h"
#include "base/clock.h"

namespace pmp {

/// A child process for the lessons to profile. It times its own functions, which gives the truth to compare with.
class Subject {
 public:
  enum class Script : uint8_t {
    control_loop,
    rare_task,
    periodic_job,
    slow_start,
    mostly_waiting,
    deadline_loop,
    equal_stages,
    nested_calls,
    shared_lock
  };

  static constexpr size_t kMostTasks = 8;

  /// What the subject has noted so far. The times are in the order of tasks().
  struct Notes {
    std::array<Nanos, kMostTasks> cpu{};
    std::array<Nanos, kMostTasks> wall{};
    int64_t late_rounds = 0;
    Nanos late_time = 0;
    /// With the shared lock: how long the subject waited while each of kHolders had it.
    std::array<Nanos, 2> waited{};

    Notes since(const Notes& earlier) const;
    double share(size_t task, bool of_wall_time) const;
  };

  /// The periodic job takes the first tenth of each period of the monotonic clock.
  static constexpr Nanos kPeriod = 10 * kMillisecond;
  /// In CPU time.
  static constexpr Nanos kStartUp = 600 * kMillisecond;
  /// A round of the deadline loop that takes longer is late.
  static constexpr Nanos kDeadline = 15 * kMicrosecond;
  static constexpr std::string_view kThread = "subject";
  static constexpr std::array<std::string_view, 2> kHolders{"write_to_bus", "sort_table"};

  /// Returns once the work has begun.
  explicit Subject(Script script);
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject();

  int pid() const { return child_->pid(); }
  const std::vector<std::string_view>& tasks() const { return tasks_; }
  Notes notes() const;

  /// In memory that both processes share.
  struct Ledger {
    std::array<std::atomic<Nanos>, kMostTasks> cpu;
    std::array<std::atomic<Nanos>, kMostTasks> wall;
    std::atomic<int64_t> late_rounds;
    std::atomic<Nanos> late_time;
    std::array<std::atomic<Nanos>, 2> waited;
  };

 private:
  std::vector<std::string_view> tasks_;
  Ledger* ledger_ = nullptr;
  std::optional<Child> child_;
};

}  // namespace pmp
