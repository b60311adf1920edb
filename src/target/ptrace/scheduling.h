#pragma once

namespace pmp {

// All of these act on the calling thread.

/// Real-time scheduling at `priority`. False without the privilege.
bool run_in_real_time(int priority);
/// What an ordinary thread can do to get the CPU as soon as it wakes: no timer slack, and a short slice.
void wake_promptly();
/// False if the CPU is not ours to use. With a negative number, any CPU will do.
bool move_to_cpu(int cpu);

}  // namespace pmp
