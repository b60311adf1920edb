#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>

#include "report/model/tally.h"
#include "trace/breakpoints.h"

namespace pmp {

struct CallStats {
  uint64_t calls = 0;
  uint64_t outermost = 0;  ///< Made while the function was not already running in that thread.
  uint64_t timed = 0;      ///< Seen to return.
  double time = 0;         ///< Of each timed call, added up.
  double total = 0;        ///< Of the outermost.
  double self = 0;         ///< Without the traced functions that it called.

  CallStats& operator+=(const CallStats& more);
};

/// An address in the code that made a call. With no module, it is not known.
struct CallSite {
  ModuleRules* module = nullptr;
  uint64_t address = 0;

  bool operator<(const CallSite& other) const {
    return std::pair(module, address) < std::pair(other.module, other.address);
  }
};

/// An id alone does not tell threads apart: the kernel gives it to another once the first has ended.
struct TracedThread {
  int tid = 0;
  std::string name;  ///< At its first traced call.

  bool operator<(const TracedThread& other) const { return std::tie(tid, name) < std::tie(other.tid, other.name); }
};

struct TracedFunction {
  ModuleRules* module = nullptr;
  uint64_t address = 0;
  std::string symbol;
  /// Why calls are missed; empty if none is.
  std::string_view problem;
  bool traced = false;

  std::map<CallSite, CallStats> callers;
  std::map<TracedThread, uint64_t> threads;
  Histogram times;
  uint64_t stops_in_timed_calls = 0;
  uint64_t loop_stops = 0;
  /// It loops to its first instruction, and for some calls that could not be told from a new call.
  bool inexact = false;
};

/// Keeps each thread's open calls, on a clock that stands still while the thread is held.
class CallCounter {
 public:
  struct Entry {
    Breakpoint* start = nullptr;
    Breakpoint* end = nullptr;  ///< At the return address. Null if the return can't be seen.
    CallSite caller;
    bool is_direct = false;  ///< The call instruction names this very function.
    Address frame = 0;       ///< The stack pointer after the return.
  };

  /// Whether the thread has jumped back to the start of the call that it is in.
  bool is_loop(int tid, const Entry& entry);
  void enter(int tid, Nanos at, Entry entry);
  /// False if no call has returned: the thread has come to `point` by a jump.
  bool leave(int tid, Nanos at, Breakpoint& point, Address sp);
  void note_hold(int tid, Nanos length);
  /// Drops the open calls of a thread that has ended.
  void forget_thread(int tid);
  /// For an exec.
  void forget_calls() { threads_.clear(); }

 private:
  struct OpenCall {
    Entry entry;
    CallStats* stats;
    Nanos began;
    uint64_t stops;
    Nanos in_callees = 0;
  };
  struct Thread {
    std::vector<OpenCall> calls;
    std::unordered_map<const TracedFunction*, size_t> depths;
    Nanos held = 0;
    uint64_t stops = 0;

    void pop();
  };

  std::unordered_map<int, Thread> threads_;
};

}  // namespace pmp
