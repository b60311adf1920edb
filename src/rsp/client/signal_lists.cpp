#include "rsp/client/signal_lists.h"

#include <functional>
#include <vector>

#include "base/text.h"
#include "rsp/client/stop_reply.h"

namespace pmp {
namespace {

/// All signals but the excepted ones, in the stub's numbering. gdbserver needs them in ascending order. The lists are
/// sent before the target's CPU is known, so they have the signals of most CPUs. Any other is reported to pmp first.
std::string all_signals_except(const Stub& stub, const std::function<bool(int gdb_number)>& is_excepted) {
  const SignalTable usual;
  const bool native = stub.has_native_signals();
  std::vector<std::string> numbers;
  for (int signal = 1; signal <= (native ? usual.highest : gdb_signal::kHighest); ++signal) {
    const bool listed = native ? !is_excepted(signal_to_gdb(usual, signal))
                               : signal_from_gdb(usual, signal) != 0 && !is_excepted(signal);
    if (listed) numbers.push_back(fmt::format("{:02x}", signal));
  }
  return join(numbers, ";");
}

}  // namespace

void send_non_stop_signal_lists(Stub& stub, SessionPurpose purpose) {
  const bool tracing = purpose == SessionPurpose::tracing;
  const auto is_reported = [&](int signal) {
    // gdbserver would not let the signals of job control have their effect, and it always reports SIGTRAP.
    if (signal == gdb_signal::kTrap || signal == gdb_signal::kContinue || gdb_signal::stops_job(signal)) return true;
    // A fault may come from the copy of an instruction that a breakpoint has replaced.
    return tracing && gdb_signal::is_fault(signal);
  };
  const auto is_dropped_at_detach = [&](int signal) {
    // A SIGSTOP that gdbserver still has when it detaches is most likely its own.
    if (signal == gdb_signal::kStop) return true;
    // These may be left over from our breakpoints. A real breakpoint or illegal instruction just runs again.
    return tracing && (signal == gdb_signal::kTrap || signal == gdb_signal::kIllegal);
  };
  stub.link().send("QPassSignals:" + all_signals_except(stub, is_reported));
  stub.link().send("QProgramSignals:" + all_signals_except(stub, is_dropped_at_detach));
}

void send_all_stop_signal_list(Stub& stub, int interrupt_signal) {
  const auto is_reported = [&](int signal) {
    return signal == gdb_signal::kTrap || signal == gdb_signal::kStop || signal == interrupt_signal;
  };
  stub.link().send("QPassSignals:" + all_signals_except(stub, is_reported));
}

}  // namespace pmp
