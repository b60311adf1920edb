#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pmp {

/// What the samples of one thread come to over the whole run, whatever a view's range or focus.
struct SampledTime {
  double all = 0;
  double running = 0;
  double at_syscalls = 0;
  double squares = 0;  ///< Of the running samples' weights.

  void add(const Catalog& catalog, const Sample& sample);
};

/// The samples of some threads, checked against the kernel's own count of their CPU time. All is of the whole run.
struct Accounts {
  /// Threads of one name whose samples fall short of their CPU time by more than chance.
  struct Shortfall {
    std::string name;
    size_t threads = 0;  ///< 0 for threads and children that no poll has seen.
    double time = 0;
    /// By so much more than chance that it can't be a false alarm.
    bool certain = false;
  };

  Accounts() = default;
  /// `sampled` is by thread. With `chosen` it is about those threads, and else about the whole processes.
  Accounts(const Profile& profile, const std::vector<SampledTime>& sampled,
           const std::optional<std::vector<Id>>& chosen);

  /// Nothing without the kernel's count.
  std::optional<double> cpu_time;
  double unsampled_time = 0;
  std::vector<Shortfall> shortfalls;  ///< The largest first.
  /// The shortfalls' share of all time, sampled or not.
  double missing_share = 0;

  /// By enough for a warning.
  bool is_clearly_short() const;
  /// "2.1 s of worker-* (50 threads), 0.3 s of logger".
  std::string describe_shortfalls() const;

  /// The kernel's split: system time as a share of user and system time.
  std::optional<double> kernel_share;
  /// Of the running samples.
  double syscall_share = 0;
  /// The samples have far more time at system calls than the kernel has counted.
  bool overstates_syscalls = false;
  /// The share of the samples' weight that may be in the wrong part of a burst of work, as its stops came late.
  double late_share = 0;
  /// The share that may be in the wrong row for either reason.
  double misplaced_share = 0;

 private:
  void find_shortfalls(const Profile& profile, const std::vector<SampledTime>& sampled, const std::vector<Id>& threads);
  void check_lateness(const Profile& profile, const std::vector<SampledTime>& sampled, const std::vector<Id>& threads,
                      double all);
  void check_split(const Profile& profile, const SampledTime& all, const std::vector<Id>& threads);

  bool is_of_processes_ = false;
};

}  // namespace pmp
