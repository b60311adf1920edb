#include "capture/remote/sampler_choice.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "capture/agent/agent_sampler.h"
#include "capture/firmware/firmware_sampler.h"
#include "capture/gdbserver/fileless_sampler.h"
#include "capture/gdbserver/interrupt_sampler.h"
#include "capture/gdbserver/non_stop_sampler.h"
#include "capture/remote/attach_safety.h"
#include "rsp/client/program_start.h"

namespace pmp {
namespace {

void require_process_options(const RemoteOptions& remote) {
  if (remote.no_halt) fail("--no-halt is for firmware, and {} serves a process; leave it out", remote.address);
}

std::unique_ptr<RemoteSampler> open_agent(NonStopSession& session, RemoteRun& run) {
  require_process_options(run.remote);
  count_harm_of_handover(session, run);
  return sample_with_agent(
      session, {run.options, *run.own_ticks.sampling, *run.own_ticks.control, run.queue, run.downloader, run.process},
      *run.agent_reason);
}

/// Does nothing on a later connection.
void choose_way(Session& session, RemoteRun& run, bool stub_can_start_agent) {
  if (std::exchange(run.way_is_chosen, true)) return;
  require_process_options(run.remote);
  if (run.remote.method == RemoteOptions::Method::agent) {
    run.agent_reason = Remark::as_asked;
  } else if (run.remote.choice.command.empty()) {
    run.agent_reason = check_before_attach(session, run, stub_can_start_agent);
    if (run.agent_reason && run.remote.announce_agent) run.remote.announce_agent(*run.agent_reason);
  }
}

void attach_to_process(Session& session, RemoteRun& run) {
  require_process_options(run.remote);
  run.process = choose_process(session, run.process);
  run.queue.set(fact::kPid, run.process.pid);
}

/// Does nothing on a later connection.
void start_command(NonStopSession& session, RemoteRun& run) {
  const TargetChoice& choice = run.remote.choice;
  if (choice.command.empty() || run.process.pid != 0) return;
  require_process_options(run.remote);
  start_program(session);
  if (!choice.keep) run.to_end = identify_process(session.stub(), session.pid());
}

std::unique_ptr<RemoteSampler> open_all_stop_process(AllStopSession& session, RemoteRun& run) {
  const RemoteOptions& remote = run.remote;
  if (session.stub().is_emulator()) {
    fail(
        "the stub at {} is qemu-user's, which can't be interrupted; run the program on an emulated board "
        "(qemu-system) under gdbserver",
        remote.address);
  }
  if (session.pid() != 0 && !session.serves_files()) {
    require_process_options(remote);
    run.downloader.close();
    return sample_without_files(session, remote, run.options, run.queue);
  }
  choose_way(session, run, false);
  attach_to_process(session, run);
  if (remote.method == RemoteOptions::Method::batch || remote.method == RemoteOptions::Method::thread) {
    if (!run.options.once) fail("the stub at {} has no non-stop mode for that --stop; leave it out", remote.address);
  }
  return sample_by_interrupts(session, run.downloader, remote, run.options, run.queue, run.past);
}

std::unique_ptr<RemoteSampler> open_firmware(AllStopSession& session, RemoteRun& run) {
  const RemoteOptions& remote = run.remote;
  if (remote.exe.empty()) {
    fail("the stub at {} serves bare metal, which has no files to download; give the firmware with --exe FILE.elf",
         remote.address);
  }
  // A Black Magic Probe numbers the targets that it has found.
  if (session.pid() == 0) {
    session.stub().ask_to_stay();
    session.attach(std::max(remote.choice.pid, 1));
  }
  run.queue.set(fact::kStubStays);
  run.queue.set(fact::kProgram, base_name(remote.exe));
  return remote.no_halt ? sample_firmware_running(session, remote, run.queue)
                        : sample_firmware(session, remote, run.options, run.queue);
}

}  // namespace

bool wants_non_stop(const Stub& stub) {
  return stub.has_non_stop() && stub.options().method != RemoteOptions::Method::interrupt;
}

std::unique_ptr<RemoteSampler> open_sampler(NonStopSession& session, RemoteRun& run) {
  release_stray_agent(session);
  // Every gdbserver for Linux lists the machine's processes.
  choose_way(session, run, session.stub().offers("qXfer:osdata:read+"));
  if (run.agent_reason) return open_agent(session, run);
  start_command(session, run);
  attach_to_process(session, run);
  return sample_without_interrupts(session, run.downloader, run.remote, run.options, run.queue, run.past);
}

std::unique_ptr<RemoteSampler> open_sampler(AllStopSession& session, RemoteRun& run) {
  if (run.remote.method == RemoteOptions::Method::agent || run.agent_reason) {
    fail("the agent needs a gdbserver on Linux, and the stub at {} is {}; leave out --stop agent", run.remote.address,
         session.stub().name());
  }
  if (!run.remote.choice.command.empty()) fail_for_no_start(session.stub());
  return session.is_process() ? open_all_stop_process(session, run) : open_firmware(session, run);
}

}  // namespace pmp
