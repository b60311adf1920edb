#pragma once

#include <optional>

#include "base/clock.h"
#include "run/facts.h"

namespace pmp {

/// What the kernel's counters say about the time in which threads wanted to run and did not. In nanoseconds.
struct Delays {
  double waited = 0;  ///< For a CPU.
  // Of threads that never sleep, for which all time that is neither running nor waiting is a stop.
  double steady_time = 0;
  double steady_waited = 0;
  double steady_stopped = 0;
  /// How long they would have waited, had things gone on as in their lives before the run.
  double steady_usually_waited = 0;
  /// A bit for each CPU that one of the threads has run on.
  uint64_t cpus = 0;
  /// Each thread's CPU time, times the share of its time that it runs. The more a thread sleeps, the less a hold costs
  /// it.
  double busy_cpu = 0;
  /// Of threads that sleep between their jobs: their waits beyond the usual ones, times the same share.
  double lost_by_sleepers = 0;

  /// Scales these times by `kept` first.
  void add(const Delays& more, double kept = 1);
};

/// CPU time that pmp, gdbserver or the agent has used on the target's machine.
struct ProfilerTime {
  enum class Work : uint8_t {
    ticks,    ///< It falls with the rate.
    mixed,    ///< With downloads or analysis, which don't.
    tracing,  ///< With threads that started or ended, each of which has to wait for gdbserver.
  };

  Nanos used = 0;
  Work work = Work::ticks;
  /// In which an ssh server had packets to pass on, and no CPU.
  Nanos relay_waited = 0;
};

/// The CPU time of the whole process between two readings. Polls of single threads miss those that end in between, and
/// come too seldom through a stub.
struct ProcessTime {
  Nanos used = 0;
  Nanos elapsed = 0;
  Nanos user = 0;  ///< The part of `used` outside the kernel.
  /// What that would have been at the process's average before the run. 0 if that is not known.
  Nanos usual_user = 0;

  ProcessTime& operator+=(const ProcessTime& more);
};

/// What a target has seen of the cost of its samples since the last tick.
struct Burden {
  Nanos on_worst_thread = 0;
  /// The part of that which a link may have stretched or squeezed.
  Nanos doubtful = 0;
  /// The part in which the threads would have slept anyway.
  Nanos asleep = 0;
  /// The sum over the threads that were stopped one by one.
  Nanos on_single_threads = 0;
  bool has_stopped_all = false;
  /// Many more threads want a CPU than can have one.
  bool is_crowded = false;
  Nanos longest = 0;
  Nanos program_cpu = 0;
  ProcessTime process;
  Delays delays;
  /// Since the last burden that had one.
  std::optional<ProfilerTime> profiler;
};

/// Works out how much of its time the program loses to being profiled: to stops, and to the profiler's use of its CPUs.
///
/// Holds that were timed by a stub's replies are checked against the target's own counters, as a link passes replies on
/// in bunches, or draws them out.
class CostMeter {
 public:
  /// Gives what a tick costs the program, as far as a lower rate would lower that. Here the holds of sleepers count
  /// in full, since many of them would move the program's bursts of work to the times between ticks.
  Nanos add(const Burden& burden, Nanos elapsed);
  /// Whether add() gives the average of recent ticks, as it does once it has a stub's CPU time.
  bool gives_averages() const { return recent_.ticks > 0; }
  void publish(Facts& facts) const;

 private:
  struct Sums {
    double ticks = 0;
    double time = 0;
    double held = 0;
    double doubtful = 0;
    // Counted in ticks, since replies are no measure of the holds' lengths.
    double ticks_with_holds = 0;
    double ticks_asleep = 0;
    double program_cpu = 0;
    double process_cpu = 0;
    double process_time = 0;
    double process_user = 0;
    double process_usual_user = 0;
    double profiler_cpu = 0;
    double tracing_cpu = 0;  ///< The part of that for threads that start and end.
    double relay_waited = 0;
    Delays delays;
    /// After a stop of all threads, Linux picks a CPU for each worker anew. add() leaves this out, and so the budget
    /// does, as the workers stay there for seconds.
    bool has_moved_all_workers = false;

    /// Scales these sums by `kept` first.
    void add(const Sums& more, double kept = 1);
    bool has_steady_thread() const { return delays.steady_time > time / 2; }
    int cpus() const;
    double used_by_program() const { return process_time > 0 ? process_cpu / process_time * time : program_cpu; }
    /// As if polls had covered all of `time`.
    double in_all(double steady_part) const;
    /// The wall-clock time in which the program would have used that much CPU time.
    double time_for(double lost_cpu) const;
    double round_trips() const;
    double really_held() const;
    double held_awake() const;
    /// On several CPUs, waits beyond the usual ones count up to this. More are likely to be another program's doing.
    double most_waits_caused() const;
    double lost() const { return lost(most_waits_caused()); }
    double lost(double most_waits) const;
    double lost_on_one_cpu() const;
    double lost_on_several(double most_waits) const;
    double lost_to_tracing() const;
  };

  Sums total_;
  Sums since_reading_;
  /// Of the stretches in which the profiler did nothing but tick.
  Sums recent_;
};

}  // namespace pmp
