#pragma once

#include <string_view>

#include "linux/proc_text.h"
#include "linux/short_count.h"

namespace pmp {

/// Keeps stops away from a running thread whose system calls they would change. It learns from what earlier stops did,
/// and makes no system calls itself.
///
/// Only root can see whether a running thread is inside a call, by its kernel stack. Without that, a thread that has
/// been harmed is left alone for as long as it goes on using system time.
class CallGuard {
 public:
  explicit CallGuard(bool sees_kernel_stacks) : sees_kernel_stacks_(sees_kernel_stacks) {}

  /// At each tick at which the thread has run. True if it has used more system time.
  bool observe(Nanos time, const TaskStat& stat);
  /// It has been seen to make large transfers.
  void suspect() { suspect_ = true; }

  void note_short_count(Nanos time, std::string_view call);
  void note_eintr(Nanos time, std::string_view call);
  /// A call was cut short and issued again, which threw away its work so far. Ticks are `span` apart.
  void note_repeat(Nanos time, Nanos span, std::string_view call, const ShortCount& count);
  void note_harmless_stop() { repeats_ = 0; }

  bool leaves_alone(Nanos time) const;
  /// Whether each stop should first look at the kernel stack.
  bool is_suspect(Nanos time) const { return suspect_ || time < repeat_ends_; }
  /// The call to look for there, besides those that always return short. Empty if there is none.
  std::string_view call_to_avoid(Nanos time) const { return harms_ > 0 || time < repeat_ends_ ? call_ : ""; }

  /// For each sample of a thread that is left alone: whether it is charged to the call, and not to the thread's own
  /// code. The answers follow the kernel's split of the thread's recent CPU time.
  bool next_sample_is_in_call();

 private:
  /// Neither a look at the kernel stack nor a repair rules out every race, so a few harms are put down to chance.
  static constexpr int kHarmsByChance = 2;
  static constexpr int kManyRepeats = 8;

  void stay_away(Nanos time);

  bool sees_kernel_stacks_;
  bool suspect_ = false;
  std::string_view call_;
  int harms_ = 0;
  int repeats_ = 0;  ///< In a row, with no sign that the call ever gets to its end.
  Nanos repeat_ends_ = 0;
  Nanos quiet_needed_ = 0;
  Nanos away_until_ = 0;

  Nanos system_time_ = -1;
  Nanos cpu_time_ = 0;
  double system_share_ = 1;
  double steps_ = 0;
  double owed_to_call_ = 0;
};

/// The call that a stop would cut short, if /proc/PID/stack shows one. `learned` is one more to look for.
std::string_view call_in_kernel_stack(std::string_view frames, std::string_view learned);

}  // namespace pmp
