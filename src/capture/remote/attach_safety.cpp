#include "capture/remote/attach_safety.h"

#include <sys/wait.h>

#include <algorithm>

#include "base/text.h"
#include "capture/agent/agent_files.h"
#include "capture/agent/upload.h"
#include "capture/gdbserver/memory_reads.h"
#include "capture/gdbserver/process_survey.h"
#include "linux/signals.h"

namespace pmp {
namespace {

/// Why the agent can't be chosen, and the cure. Empty if it can.
std::string obstacle_to_agent(Stub& stub, const RemoteRun& run, bool stub_can_start_agent) {
  if (run.remote.no_agent) return "leave out --no-agent, as the agent stops such threads safely";
  if (run.remote.method != RemoteOptions::Method::automatic)
    return "give --stop agent, as the agent stops such threads safely";
  if (!stub_can_start_agent) return "use a gdbserver with non-stop mode, through which pmp can send its agent";
  if (run.own_ticks.sampling == nullptr) return "use pmp remote, which can send its agent";
  try {
    if (std::ranges::count(agent::carried_agents(), agent::arch_of_stub(stub).name) > 0) return "";
  } catch (const LinkError&) {
    throw;
  } catch (const Error&) {
    return "run pmp attach on the target, for whose CPU there is no agent";
  }
  return "build the agent for this CPU with scripts/quickstart";
}

bool every_sample_would_harm(Session& session, ProcessSurvey& survey) {
  if (session.pid() != 0 && !reads_stop_all_threads(session.stub())) return false;
  survey.watch_running_threads();
  return survey.unsafe_sleeper() != nullptr && (session.pid() != 0 || reads_will_stop_all_threads(session.stub()));
}

}  // namespace

std::optional<Remark> check_before_attach(Session& session, RemoteRun& run, bool stub_can_start_agent) {
  Stub& stub = session.stub();
  const bool attached = session.pid() != 0;
  if (attached) require_wanted_process(stub, session.pid());
  // Before any refusal, as even a gdbserver with --multi ends after a client that has not asked this.
  if (!attached) stub.ask_to_stay();
  const int pid = attached ? session.pid() : requested_process(stub);
  if (pid == 0) return std::nullopt;
  // The attach must be to the process that was surveyed.
  if (!attached) run.process = identify_process(stub, pid);
  // A single dump has no cost to work out, and on a serial line the reads would take too long.
  const bool needs_past = !run.options.once && !stub.link().in_lockstep();
  ProcessSurvey survey(stub, pid, needs_past ? ProcessSurvey::Past::read : ProcessSurvey::Past::skip);
  run.past = survey.past();

  if (const ProcessSurvey::Thread* thread = survey.sandboxed_thread()) {
    if (!run.options.accept_risk) {
      const std::string obstacle = obstacle_to_agent(stub, run, stub_can_start_agent);
      if (obstacle.empty()) return Remark(Remark::agent_spares_sandbox, {thread->name});
      fail(
          "thread {} of process {} has a seccomp filter, which may kill the process when a stub stops it in a sleep; "
          "{}, or give --accept-risk",
          printable(thread->name), pid, obstacle);
    }
    run.harm_if_killed = Harm{thread->name, thread->call, Harm::Effect::killed};
  }
  if (!obstacle_to_agent(stub, run, stub_can_start_agent).empty() || !every_sample_would_harm(session, survey))
    return std::nullopt;
  return Remark(Remark::agent_spares_sleeper, {survey.unsafe_sleeper()->name, survey.unsafe_sleeper()->call});
}

void count_harm_of_handover(Session& session, RemoteRun& run) {
  constexpr uint64_t kAttachAndDetach = 3;  // gdbserver --attach stops each thread twice.
  if (session.pid() == 0) return;
  ProcessSurvey survey(session.stub(), session.pid());
  survey.watch_running_threads();
  for (const ProcessSurvey::Thread& thread : survey.threads()) {
    if (thread.sleeps_unsafely)
      note_harm(run.queue, {thread.name, thread.call, Harm::Effect::eintr_at_ends, kAttachAndDetach});
  }
}

bool was_killed_by_sandbox(const Session& session) {
  const std::optional<int> status = session.wait_status();
  return status && WIFSIGNALED(*status) && signal_name({}, WTERMSIG(*status)) == "SIGSYS";
}

}  // namespace pmp
