#include "ptrace/call_repair.h"

#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/file.h"
#include "base/text.h"
#include "linux/seccomp.h"
#include "ptrace/access.h"
#include "ptrace/memory.h"
#include "ptrace/open_file.h"

namespace pmp {
namespace {

constexpr uint64_t signal_bit(int signal) { return uint64_t{1} << (signal - 1); }

const Bytes& own_status() {
  static const Bytes status = thread_file(getpid(), "status");
  return status;
}

class Repair {
 public:
  using Kind = CallOutcome::Kind;

  Repair(RegisterBlock& block, const RepairOptions& options)
      : block_(block), arch_(block.layout().arch()), tid_(block.tid()), options_(options), call_(block.call()) {}

  CallOutcome run(const WaitStatus& stop) {
    if (!call_.possible()) return {};
    CallOutcome outcome{Kind::unaffected, call_.syscall()};
    // A traced thread also wakes for the signals that it ignores. Any other would have disturbed the call anyway.
    if (stop.kind() != WaitStatus::Kind::interrupt &&
        (stop.kind() != WaitStatus::Kind::signal || (caught() & signal_bit(stop.signal())) != 0)) {
      return outcome;
    }
    if (must_avoid_restart_syscall()) {
      call_.avoid_restart_syscall();
      if (block_.store()) outcome.kind = Kind::restarted;
    } else if (call_.failed_with_eintr() && has_just_returned()) {
      outcome.kind = repair_eintr();
    } else if (const auto count = short_count()) {
      outcome.count = *count;
      outcome.kind = count->repeatable && repeat() ? Kind::repeated : Kind::cut_short;
    } else if (outcome.call.writes() && !has_just_returned()) {
      outcome.call = {};  // The number is left over from an earlier call.
    }
    return outcome;
  }

 private:
  const Bytes& status() {
    if (!status_) status_ = thread_file(tid_, "status");
    return *status_;
  }
  uint64_t signals(std::string_view field) { return signal_set(status(), field); }
  uint64_t caught() { return signals("SigCgt"); }
  bool handler_is_due() { return (pending_signals(status()) & caught() & ~signals("SigBlk")) != 0; }

  Registers registers() const { return block_.decode().value_or(Registers()); }
  Bytes read(Range range) const { return read_memory(tid_, range); }

  bool has_call_instruction_at(Address address) const {
    const std::string_view instruction = call_instruction(arch_, registers());
    return read({address, address + instruction.size()}) == instruction;
  }

  /// The registers alone don't always tell a call's result from another value in that register.
  bool has_just_returned() const {
    return (arch_.reissue == Reissue::restart_code && !call_.may_be_rewound()) ||
           has_call_instruction_at(registers().pc - call_instruction(arch_, registers()).size());
  }

  bool must_avoid_restart_syscall() {
    if (options_.trust_seccomp || !call_.may_go_on_through_restart_syscall()) return false;
    if (call_.has_restart_code()) return may_forbid_restart(status(), own_status());
    // A handler ends the sleep with EINTR, so there is no restart. A signal for the process may go to another thread.
    const auto will_run_handler = [&] {
      return handler_is_due() && (signals("SigPnd") != 0 || proc_field(status(), "Threads") == "1");
    };
    return has_call_instruction_at(registers().pc) && may_forbid_restart(status(), own_status()) && !will_run_handler();
  }

  /// The kernel shows the arguments of a call only while it knows the call's number, which it may have forgotten.
  std::optional<uint64_t> recover_first_argument() const {
    const auto set_number = [&](int number) {
      iovec value{&number, sizeof number};
      return ptrace(PTRACE_SETREGSET, tid_, arch_.syscalls.number_register_set, &value) == 0;
    };
    if (arch_.syscalls.number_register_set == 0 || !set_number(0)) return std::nullopt;
    const auto shown = Sleep::parse(thread_file(tid_, "syscall"));
    set_number(-1);
    // A kernel that shows the result there has lost the argument, and the call must not be issued again with that.
    if (!shown || shown->syscall != 0 || arch_.to_signed(shown->arguments[0]) == call_.result()) return std::nullopt;
    return shown->arguments[0];
  }

  std::optional<uint64_t> first_argument() {
    if (!first_argument_) first_argument_ = call_.descriptor();
    if (!first_argument_) first_argument_ = recover_first_argument();
    return first_argument_;
  }

  /// Whether the frame of a signal that interrupted the thread just here still lies below its stack pointer.
  bool finds_signal_frame() const {
    constexpr uint64_t kLargestFrame = 16 << 10;
    constexpr uint64_t kPage = 4096;
    const RegisterLayout saved(arch_, arch_.signal_registers);
    const Registers now = registers();
    const Address sp = now.value[arch_.sp];
    Bytes below;
    for (Address start = sp - kLargestFrame; start < sp && below.empty(); start += kPage) below = read({start, sp});
    for (size_t at = 0; at < below.size(); at += arch_.word_size) {
      const ByteView frame = ByteView(below).substr(at);
      if (saved.read(frame, arch_.sp) == sp && saved.read(frame, RegisterLayout::kPc) == now.pc) return true;
    }
    return false;
  }

  /// A thread that has just returned from a signal handler has the registers of the call that the signal interrupted,
  /// but the saved first argument is sigreturn's. `is_plausible` says that it fits the call, which covers a handler on
  /// another stack.
  bool is_surely_this_call(bool is_plausible) {
    if (arch_.reissue == Reissue::restart_code) return true;
    const auto shown = Sleep::parse(thread_file(tid_, "syscall"));
    if (shown && shown->syscall >= 0 && !hides_its_call(arch_, *shown))
      return syscall_of(arch_, *shown).name == call_.syscall().name;
    // Faults don't interrupt calls, and the C library keeps the first two real-time signals to itself.
    constexpr uint64_t kNoInterruptions = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                                          signal_bit(SIGFPE) | signal_bit(SIGABRT) | signal_bit(32) | signal_bit(33);
    return (caught() & ~kNoInterruptions) == 0 || (is_plausible && !finds_signal_frame());
  }

  Kind repair_eintr() {
    if (arch_.reissue == Reissue::restart_code && call_.interrupted())
      return call_.issue_again(0) && block_.store() ? Kind::restarted : Kind::interrupted;
    // That EINTR is the program's to see.
    if (handler_is_due()) return Kind::unaffected;
    const auto first = call_.interrupted() ? first_argument() : std::nullopt;
    const bool repaired = first && is_surely_this_call(options_.seen.has(registers().pc, *first)) &&
                          call_.issue_again(*first) && block_.store();
    return repaired ? Kind::restarted : Kind::interrupted;
  }

  std::optional<ShortCount> short_count() {
    if (call_.syscall().effect != StopEffect::short_count || call_.result() <= 0 || !has_just_returned())
      return std::nullopt;
    const CallContext context{[this](Range range) { return read(range); },
                              [this](uint64_t descriptor) { return describe_descriptor(tid_, descriptor); },
                              [this] { return selected_ ? selected_ : first_argument(); },
                              [this] { return numbered_entries(fmt::format("/proc/{}/fd", tid_)); }};
    const SyscallArguments arguments = call_.arguments(context.read);
    if (call_.has_arguments_in_memory()) selected_ = arguments[0];
    return find_short_count(arch_, call_.syscall(), arguments, call_.result(), context);
  }

  bool repeat() {
    // A read's descriptor has been checked. Nothing can vouch for a pointer.
    const auto first = first_argument();
    return first && is_surely_this_call(call_.syscall().reads()) && call_.issue_again(*first) && block_.store();
  }

  RegisterBlock& block_;
  const Arch& arch_;
  int tid_;
  const RepairOptions& options_;
  StoppedCall call_;
  std::optional<Bytes> status_;
  std::optional<uint64_t> first_argument_;
  std::optional<uint64_t> selected_;  ///< The first argument of the call that a socketcall stands for.
};

}  // namespace

void SeenSleeps::add(const Sleep& sleep) {
  if (!has(sleep.pc, sleep.arguments[0])) calls_[added_++ % calls_.size()] = {sleep.pc, sleep.arguments[0]};
}

bool SeenSleeps::has(Address pc, uint64_t first_argument) const {
  return std::ranges::find(calls_, std::pair(pc, first_argument)) != calls_.end();
}

CallOutcome repair_call(RegisterBlock& registers, const WaitStatus& stop, const RepairOptions& options) {
  recover_call_number(registers.layout(), registers.bytes(),
                      [&](Range range) { return read_memory(registers.tid(), range); });
  return Repair(registers, options).run(stop);
}

bool may_forbid_restart(int tid) { return may_forbid_restart(thread_file(tid, "status"), own_status()); }

}  // namespace pmp
