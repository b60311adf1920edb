#include "trace/call_counter.h"

#include <algorithm>

namespace pmp {

CallStats& CallStats::operator+=(const CallStats& more) {
  calls += more.calls;
  outermost += more.outermost;
  timed += more.timed;
  time += more.time;
  total += more.total;
  self += more.self;
  return *this;
}

void CallCounter::Thread::pop() {
  --depths[calls.back().entry.start->function];
  --calls.back().entry.end->open_calls;
  calls.pop_back();
}

bool CallCounter::is_loop(int tid, const Entry& entry) {
  const std::vector<OpenCall>& calls = threads_[tid].calls;
  if (!entry.start->may_loop || calls.empty() || entry.end == nullptr) return false;
  const Entry& open = calls.back().entry;
  return open.start == entry.start && open.end == entry.end && open.frame == entry.frame;
}

void CallCounter::enter(int tid, Nanos at, Entry entry) {
  Thread& thread = threads_[tid];
  TracedFunction& function = *entry.start->function;
  // Calls that longjmp or an exception has left are deeper than this one, or in its very place.
  while (!thread.calls.empty() && thread.calls.back().entry.frame < entry.frame) thread.pop();
  size_t kept = thread.calls.size();
  for (size_t i = kept; i-- > 0 && thread.calls[i].entry.frame == entry.frame;) {
    const Entry& open = thread.calls[i].entry;
    if (i + 1 == thread.calls.size() && open.end == entry.end && open.start != entry.start && !entry.is_direct)
      entry.caller = {open.start->function->module, open.start->function->address};  // A tail call.
    if (open.end != entry.end || open.start == entry.start) kept = i;
  }
  while (thread.calls.size() > kept) thread.pop();

  CallStats& stats = function.callers[entry.caller];
  ++stats.calls;
  stats.outermost += thread.depths[&function] == 0 ? 1 : 0;
  function.inexact |= entry.start->may_loop && entry.end == nullptr;
  if (entry.end == nullptr) return;
  ++thread.depths[&function];
  ++entry.end->open_calls;
  thread.calls.push_back({entry, &stats, at - thread.held, thread.stops});
}

bool CallCounter::leave(int tid, Nanos at, Breakpoint& point, Address sp) {
  Thread& thread = threads_[tid];
  bool returned = false;
  while (!thread.calls.empty() && thread.calls.back().entry.frame <= sp) {
    const OpenCall call = thread.calls.back();
    thread.pop();
    if (call.entry.end != &point) continue;
    returned = true;
    TracedFunction& function = *call.entry.start->function;
    const Nanos time = std::max<Nanos>(at - thread.held - call.began, 1);
    const auto as_real = static_cast<double>(time);
    *call.stats += {0,
                    0,
                    1,
                    as_real,
                    thread.depths[&function] == 0 ? as_real : 0,
                    static_cast<double>(std::max<Nanos>(time - call.in_callees, 0))};
    function.times.add(time);
    function.stops_in_timed_calls += thread.stops - call.stops;
    if (!thread.calls.empty()) thread.calls.back().in_callees += time;
  }
  return returned;
}

void CallCounter::forget_thread(int tid) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  while (!found->second.calls.empty()) found->second.pop();
  threads_.erase(found);
}

void CallCounter::note_hold(int tid, Nanos length) {
  threads_[tid].held += length;
  ++threads_[tid].stops;
}

}  // namespace pmp
