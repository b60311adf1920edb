#include "capture/policy.h"

#include <doctest/doctest.h>

namespace pmp {
namespace {

/// Every combination of what can be known about a thread.
std::vector<ThreadState> all_thread_states() {
  std::vector<ThreadState> states;
  for (uint8_t activity = 0; activity <= static_cast<uint8_t>(ThreadState::Activity::job_stopped); ++activity) {
    for (unsigned set = 0; set < 32; ++set) {
      states.push_back({static_cast<ThreadState::Activity>(activity), (set & 1) != 0, (set & 2) != 0, (set & 4) != 0,
                        (set & 8) != 0, (set & 16) != 0});
    }
  }
  return states;
}

}  // namespace

TEST_CASE("a thread in a sleep that a stop would change is never stopped in it") {
  for (const ThreadState& thread : all_thread_states()) {
    if (thread.activity != ThreadState::Activity::unsafe_sleep &&
        thread.activity != ThreadState::Activity::blocked_write) {
      continue;
    }
    for (const CaptureOptions& options : {CaptureOptions{}, {.wall = true}, {.wall = true, .once = true}}) {
      CHECK(choose_action(thread, options, Reaction::immediate) != ThreadAction::stop_asleep);
      CHECK(choose_action(thread, options, Reaction::round_trip) != ThreadAction::stop_asleep);
      CHECK(choose_action(thread, options, Reaction::round_trip) != ThreadAction::stop_running);
    }
  }
}

TEST_CASE("in wall mode no thread is passed over in silence") {
  for (const ThreadState& thread : all_thread_states()) {
    CHECK(choose_action(thread, {.wall = true}, Reaction::immediate) != ThreadAction::skip);
    CHECK(choose_action(thread, {.wall = true}, Reaction::round_trip) != ThreadAction::skip);
  }
}

TEST_CASE("a safe sleeper is stopped only for registers that its stack needs, and then once") {
  ThreadState thread{.activity = ThreadState::Activity::safe_sleep, .sleep_is_known = true};
  for (const Reaction reaction : {Reaction::immediate, Reaction::round_trip}) {
    thread.needs_all_registers = thread.stack_is_unchanged = false;
    CHECK(choose_action(thread, {}, reaction) == ThreadAction::skip);
    CHECK(choose_action(thread, {.wall = true}, reaction) == ThreadAction::read_asleep);
    thread.needs_all_registers = true;
    CHECK(choose_action(thread, {.wall = true}, reaction) == ThreadAction::stop_asleep);
    thread.stack_is_unchanged = true;
    CHECK(choose_action(thread, {.wall = true}, reaction) == ThreadAction::reuse);
  }
}

TEST_CASE("through a stub, a thread that wakes only for moments from an unsafe sleep is left alone") {
  ThreadState thread{.has_slept_unsafely = true};
  CHECK(choose_action(thread, {}, Reaction::immediate) == ThreadAction::stop_running);
  CHECK(choose_action(thread, {}, Reaction::round_trip) == ThreadAction::skip);
  CHECK(choose_action(thread, {.wall = true}, Reaction::round_trip) == ThreadAction::postpone);
  thread.busy = true;
  CHECK(choose_action(thread, {}, Reaction::round_trip) == ThreadAction::stop_running);
}

TEST_CASE("a sample weighs its tick's time, less the share that its thread waits for a CPU") {
  ThreadWatch watch(1, 1, false);
  TaskStat stat;
  stat.state = 'R';
  watch.observe({1, 40 * kMillisecond}, stat, SchedStat{10 * kMillisecond, 30 * kMillisecond, 1});
  const auto weight = [&](const CaptureOptions& options, Presence presence) {
    ThreadWatch copy = watch;
    return take_weight(copy, options, 40 * kMillisecond, presence);
  };
  CHECK(weight({}, Presence::runnable) == 10 * kMillisecond);
  CHECK(weight({}, Presence::on_cpu) == 40 * kMillisecond);
  CHECK(weight({.wall = true}, Presence::runnable) == 40 * kMillisecond);
}

}  // namespace pmp
