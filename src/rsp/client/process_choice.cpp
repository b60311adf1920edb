#include "rsp/client/process_choice.h"

#include <algorithm>

#include "base/text.h"
#include "image/elf_head.h"
#include "linux/proc_text.h"
#include "rsp/client/process_list.h"
#include "rsp/client/stop_reply.h"

namespace pmp {
namespace {

/// Empty if there is no such process.
std::optional<TaskStat> stat_of(Stub& stub, int pid) {
  return TaskStat::parse(stub.files().read_now(fmt::format("/proc/{}/stat", pid)));
}

std::optional<uint64_t> start_time_of(Stub& stub, int pid) {
  const auto stat = stat_of(stub, pid);
  return stat ? std::optional(stat->start_time) : std::nullopt;
}

void require_process(const Stub& stub, int present, int wanted) {
  if (present == wanted) return;
  fail("the gdbserver at {} had process {}, not {}; leave out --pid and --name, or start gdbserver with --multi",
       stub.options().address, present, wanted);
}

std::vector<int> remote_processes_named(Stub& stub, const std::string& name) {
  const std::vector<int> pids = list_processes(stub);
  if (pids.empty()) fail("this stub can't list processes; look for '{}' with ps, and give --pid", name);
  return processes_named(stub, pids, name);
}

int wait_for_remote_process(Stub& stub) {
  constexpr Nanos kRestPerWork = 4;
  const RemoteOptions& options = stub.options();
  for (Nanos work = 0;;) {
    const Nanos next = now() + std::clamp(kRestPerWork * work, 5 * kMillisecond, 250 * kMillisecond);
    stub.link().wait([] { return false; }, next);
    if (options.is_cancelled()) fail("{}", options.choice.describe_cancelled_wait());
    const std::vector<int> pids = remote_processes_named(stub, options.choice.name);
    // Several that appear together are a program and the children that it has forked already.
    if (!pids.empty()) return *std::ranges::min_element(pids);
    work = now() - next;
  }
}

}  // namespace

int present_process(Stub& stub) {
  const Reply first = stub.link().call("qfThreadInfo");
  if (!first.data.starts_with('m')) return 0;
  return ThreadId::parse(cut(ByteView(first.data).substr(1), ',').first).value_or(ThreadId{}).pid;
}

int requested_process(Stub& stub) {
  const std::string& name = stub.options().choice.name;
  if (name.empty()) return stub.options().choice.pid;
  const std::vector<int> pids = remote_processes_named(stub, name);
  if (pids.empty() && stub.options().choice.wait) return wait_for_remote_process(stub);
  if (pids.empty()) fail("no process on the target is named '{}'; look for it there with ps, and give --pid", name);
  if (pids.size() == 1) return pids[0];
  std::vector<std::string> texts;
  texts.reserve(pids.size());
  for (const int pid : pids) texts.push_back(std::to_string(pid));
  fail("{} processes on the target are named '{}' ({}); choose one with --pid", pids.size(), name, join(texts, ", "));
}

const Arch* cpu_of_process(Stub& stub, int pid) {
  constexpr size_t kElfHeaderSize = 64;
  const ElfHead head = ElfHead::parse(stub.files().read_start_now(fmt::format("/proc/{}/exe", pid), kElfHeaderSize));
  head.refuse_unknown_cpu(fmt::format("process {} on the target", pid));
  return head.arch != nullptr ? head.arch : stub.options().arch;
}

void check_attachable(Stub& stub, int pid) {
  const Bytes status = stub.files().read_now(fmt::format("/proc/{}/status", pid));
  const std::string_view tracer = proc_field(status, "TracerPid");
  if (status.empty()) fail("no such process on the target: {}; look for it there with ps, or give --name", pid);
  if (tracer != "0") fail("process {} on the target is already traced by process {}; detach that first", pid, tracer);
  if (proc_field(status, "State").starts_with('T')) {
    fail("process {} on the target is stopped, and gdbserver would set it running; continue it first with kill -CONT",
         pid);
  }
}

ChosenProcess identify_process(Stub& stub, int pid) { return {pid, start_time_of(stub, pid)}; }

void require_same_process(Stub& stub, const ChosenProcess& earlier) {
  if (earlier.start_time && start_time_of(stub, earlier.pid) != earlier.start_time)
    fail("process {} has ended, or the target has restarted; run pmp again for the new process", earlier.pid);
}

bool is_still_running(Stub& stub, const ChosenProcess& process) {
  const auto stat = stat_of(stub, process.pid);
  return stat && (!stat->dead() || stat->threads > 1) && stat->start_time == process.start_time;
}

void require_wanted_process(Stub& stub, int present) {
  if (!stub.options().choice.command.empty()) {
    fail(
        "the gdbserver at {} already had process {}, which runs on; to start a program, use gdbserver --multi with "
        "none",
        stub.options().address, present);
  }
  if (const int wanted = requested_process(stub); wanted != 0) require_process(stub, present, wanted);
}

void fail_for_no_process(const Stub& stub) {
  fail("the gdbserver at {} has no process; choose one with --pid or --name", stub.options().address);
}

void fail_for_no_start(const Stub& stub) {
  fail(
      "the stub at {} ({}) can't start programs, which takes gdbserver 8.1 or later in non-stop mode; start the "
      "program yourself, and give --name NAME --wait",
      stub.options().address, stub.name());
}

ChosenProcess choose_process(Session& session, const ChosenProcess& earlier) {
  Stub& stub = session.stub();
  const RemoteOptions& options = stub.options();
  if (session.pid() == 0) stub.ask_to_stay();
  if (session.pid() == 0 || earlier.pid != 0 || options.choice.pid != 0 || !options.choice.name.empty()) {
    const int wanted = earlier.pid != 0 ? earlier.pid : requested_process(stub);
    if (wanted == 0) fail_for_no_process(stub);
    require_same_process(stub, earlier);
    if (session.pid() == 0) session.attach(wanted);
    session.follow_missed_exec();
    require_process(stub, session.pid(), wanted);
  }
  return options.reconnect ? identify_process(stub, session.pid()) : ChosenProcess{session.pid()};
}

}  // namespace pmp
