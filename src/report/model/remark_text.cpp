#include "report/model/remark_text.h"

#include <fmt/format.h>

#include "base/units.h"

namespace pmp {

std::string describe_remark(const Remark& remark) {
  // A recording is untrusted, and may lack any detail.
  const auto text = [&](size_t index) { return index < remark.details.size() ? remark.details[index] : "?"; };
  const auto number = [&](size_t index) { return parse_integer(text(index)).value_or(0); };
  switch (remark.code) {
    case Remark::as_asked: return "as asked";
    case Remark::no_sleeper_at_risk: return "no thread sleeps in a call that a stop would break";
    case Remark::serial_line: return "on a serial line bytes are hold time, and a batch reads more";
    case Remark::many_threads: return fmt::format("a batch would stop all {} threads", number(0));
    case Remark::sleeper_at_risk:
      return fmt::format("thread {} sleeps in a system call that a batch would interrupt", text(0));
    case Remark::other_threads_not_wanted: return "a batch would stop the other threads too";
    case Remark::threads_not_known_yet: return "the threads were not watched long enough to be sure of a batch";
    case Remark::threads_come_and_go: return "threads come and go";
    case Remark::stack_too_deep_for_batch: return "the stack is too deep or moves too much for a batch";
    case Remark::stub_stops_all_threads: return "the stub can only stop all threads at once";
    case Remark::all_stacks_in_one_write: return "the registers and all known stacks are read in one write";
    case Remark::registers_then_stack: return "the registers are read first, then only the stack that is in use";
    case Remark::pc_sample_register:
      return "the core's PC sample register is read while it runs, so there are no callers";
    case Remark::agent_spares_sleeper:
      return fmt::format("this gdbserver (before version 13) would interrupt {} in thread {} at every sample",
                         text(1).empty() ? "a system call" : text(1), text(0));
    case Remark::agent_spares_sandbox:
      return fmt::format("thread {} has a seccomp filter, which may kill the process when gdbserver stops it", text(0));

    case Remark::reads_stop_all_threads:
      return "this gdbserver (before version 13) stops all threads for each read of memory; those stops are in the "
             "tally";
    case Remark::downloads_hold_target:
      return "files can be downloaded only while the program is held; --sysroot saves that";
    case Remark::no_access_to_files:
      return "the stub gives no access to files, so time asleep counts as running, and harm to system calls is not "
             "seen";
    case Remark::noisy_line:
      return fmt::format("the line is noisy: {} had to be repeated", plural(number(0), "packet"));
    case Remark::connecting_halts_core:
      return "most stubs halt the core when a client connects, unless they are set up not to";
    case Remark::no_psp_register: return "the stub has no psp register, so a handler's stack ends before its task's";
    case Remark::psp_read_by_stepping:
      return "the stub has no psp register, so in handlers pmp steps one mrs and undoes it";
    case Remark::stack_outside_ram:
      return fmt::format("a stack near {:#x} is outside the known RAM, and was not read; give --ram START:SIZE",
                         number(0));
    case Remark::flash_not_compared: return "the ELF file was not compared with the flash";
    case Remark::flash_matches:
      return number(0) == number(1)
                 ? fmt::format("the ELF file matches the flash in all {} of code", format_size(number(1)))
                 : fmt::format("the ELF file matches the flash in {} of its {} of code, spread evenly",
                               format_size(number(0)), format_size(number(1)));

    case Remark::kernel_not_described:
      return fmt::format("the ELF file has {}, but its debug information lacks {}. Build the kernel with -g", text(0),
                         text(1));
    case Remark::kernel_lists_no_tasks:
      return fmt::format("this build of {} keeps no list of its tasks. Build it with {}", text(0), text(1));

    case Remark::reads_interrupt_sleeps:
      return "Each read of memory by this old gdbserver breaks the other threads' sleeps in epoll_wait and the like, "
             "whatever --thread says. Use --stop agent, or gdbserver 13 or later.";
    case Remark::stops_by_sigint:
      return "Each stop was a SIGINT to the process's whole group. pmp checks at each that nothing else would get it, "
             "but a child started, or SIGINT blocked, since the stop before is not safe. Use a gdbserver with "
             "non-stop mode, and --stop auto.";
    case Remark::killed_by_seccomp:
      return "The program was killed by SIGSYS. A stop causes that if the program's seccomp filter forbids "
             "restart_syscall. Use --stop agent, or allow that call.";
    case Remark::detach_not_confirmed:
      return fmt::format(
          "The stub did not confirm the detach. It may be waiting for a thread in an uninterruptible sleep: leave it "
          "running, and it lets the program go when that thread wakes. If you end it, run kill -CONT {} afterwards.",
          number(0));

    case Remark::call_would_be_harmed:
      return fmt::format("thread {} was left alone, as a stop would disturb its {}", text(0), text(1));
    case Remark::sandbox_may_kill:
      return fmt::format("thread {} was not stopped in {}, as its seccomp filter may kill it when that call resumes",
                         text(0), text(1));

    case Remark::other_build: return fmt::format("{} is another build than the {} that ran", text(0), text(1));
  }
  return {};
}

std::vector<std::string> describe_remarks(const Facts& facts, Fact<Remark> fact) {
  std::vector<std::string> lines = facts.encoded(fact);
  for (std::string& line : lines) {
    if (const auto remark = Remark::decode(line)) line = describe_remark(*remark);
  }
  return lines;
}

std::string describe_stop_reason(const Facts& facts) { return join(describe_remarks(facts, fact::kStopReason), "; "); }

}  // namespace pmp
