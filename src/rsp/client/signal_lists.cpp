#include "rsp/client/signal_lists.h"

#include <algorithm>
#include <csignal>
#include <vector>

#include "base/text.h"
#include "rsp/client/stop_reply.h"

namespace pmp {
namespace {

/// All signals but these Linux ones, in the stub's numbering. gdbserver needs them in ascending order.
std::string all_signals_except(const Stub& stub, const std::vector<int>& excepted) {
  const bool native = stub.has_native_signals();
  std::vector<std::string> numbers;
  for (int signal = 1; signal <= (native ? SIGRTMAX : gdb_signal::kHighest); ++signal) {
    const int on_linux = native ? signal : gdb_signal::to_linux(signal);
    if (on_linux != 0 && std::find(excepted.begin(), excepted.end(), on_linux) == excepted.end()) {
      numbers.push_back(fmt::format("{:02x}", signal));
    }
  }
  return join(numbers, ";");
}

}  // namespace

void send_non_stop_signal_lists(Stub& stub, SessionPurpose purpose) {
  // gdbserver would not let the signals of job control have their effect, and it always reports SIGTRAP.
  std::vector<int> reported{SIGTRAP, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
  // A SIGSTOP that gdbserver still has when it detaches is most likely its own.
  std::vector<int> dropped_at_detach{SIGSTOP};
  if (purpose == SessionPurpose::tracing) {
    // A fault may come from the copy of an instruction that a breakpoint has replaced.
    reported.insert(reported.end(), {SIGILL, SIGSEGV, SIGBUS, SIGFPE});
    // These may be left over from our breakpoints. A real breakpoint or illegal instruction just runs again.
    dropped_at_detach.insert(dropped_at_detach.end(), {SIGTRAP, SIGILL});
  }
  stub.link().send("QPassSignals:" + all_signals_except(stub, reported));
  stub.link().send("QProgramSignals:" + all_signals_except(stub, dropped_at_detach));
}

void send_all_stop_signal_list(Stub& stub, int interrupt_signal) {
  stub.link().send("QPassSignals:" + all_signals_except(stub, {SIGTRAP, SIGSTOP, interrupt_signal}));
}

}  // namespace pmp
