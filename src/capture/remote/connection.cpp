#include "capture/remote/connection.h"

#include <algorithm>

#include "capture/remote/attach_safety.h"
#include "capture/remote/sampler_choice.h"
#include "rsp/client/program_start.h"

namespace pmp {
namespace {

/// A process that is dying makes requests fail before the stub reports its end.
void await_report_of_end(Session& session) {
  if (session.pid() == 0 || !session.stub().has_non_stop()) return;
  if (!session.files().read_link_now(fmt::format("/proc/{}/exe", session.pid())).empty()) return;
  session.link().wait([&] { return session.wait_status().has_value(); }, now() + kSecond);
}

}  // namespace

Connection::Connection(RemoteRun& run, Attempt attempt) : run_(run), stub_(run.remote) {
  wants_non_stop(stub_) ? open<NonStopSession>(attempt) : open<AllStopSession>(attempt);
}

template <typename SessionKind>
void Connection::open(Attempt attempt) {
  auto owned = std::make_unique<SessionKind>(stub_, [&run = run_](const SessionHold& hold) {
    run.queue.put(Hold{hold.cause, hold.tid, hold.length, run.time, "", hold.pid});
  });
  SessionKind& session = *owned;
  session_ = std::move(owned);
  const bool came_with_process = session.pid() != 0;
  try {
    // Only once, as they may reset the target.
    if (attempt == Attempt::first) stub_.run_monitor_commands();
    sampler_ = open_sampler(session, run_);
    const Arch* expected = run_.remote.arch;
    if (expected != nullptr && expected != &sampler_->arch()) {
      fail("--arch says {}, but the target is {}; leave --arch out, or check the address", expected->name,
           sampler_->arch().name);
    }
    note_facts();
    if (attempt == Attempt::first) sampler_->count_harm_at_end();
    // gdbserver --attach stops each thread twice.
    if (attempt == Attempt::first && came_with_process) sampler_->count_harm_at_end();
  } catch (const LinkError& error) {
    if (attempt == Attempt::reconnect) throw;
    if (!session.wait_status()) session.detach_blindly();
    throw Error(describe_link_failure(run_.remote.address, error.what(), session.may_hold()));
  } catch (const Error&) {
    const int pid = std::max(session.pid(), run_.process.pid);
    try {
      await_report_of_end(session);
      let_go();
    } catch (const Error&) {
      session.detach_blindly();  // The first error is the one to tell.
    }
    if (was_killed_by_sandbox(session)) {
      fail(
          "process {} was killed by SIGSYS after the stub had stopped it, as happens if its seccomp filter forbids "
          "restart_syscall; start gdbserver with --multi, and give --stop agent",
          pid);
    }
    throw;
  }
}

void Connection::note_facts() {
  run_.queue.set(fact::kStub, stub_.name());
  // A command is started again by the next run.
  if (stub_.stays() || link().traits().spawned) run_.queue.set(fact::kStubStays);
  run_.queue.set(fact::kArch, sampler_->arch().name);
  run_.queue.set(fact::kRoundTrip, link().round_trip());
}

Connection::~Connection() {
  run_.downloader.restart();
  if (const uint64_t repeated = link().repetitions(); repeated > 0) {
    run_.queue.include(fact::kStubNotes, Remark(Remark::noisy_line, {std::to_string(repeated)}));
  }
}

void Connection::detach() {
  try {
    if (!session_->wait_status()) sampler_->count_harm_at_end();
    sampler_->release();
  } catch (const LinkClosed&) {
    return;  // The stub has gone, and the run is over anyway.
  }
  let_go();
}

void Connection::let_go() {
  session_->detach();
  auto* const session = dynamic_cast<NonStopSession*>(session_.get());
  if (run_.to_end && session != nullptr) end_program(*session, *std::exchange(run_.to_end, std::nullopt));
}

std::string describe_link_failure(const std::string& address, std::string_view problem, bool may_hold) {
  return fmt::format(
      "the link to {} failed: {}. {}", address, problem,
      may_hold ? "The target may still be held. Leave the stub running, as it may be waiting for a thread in an "
                 "uninterruptible sleep. If the target stays stopped, run pmp remote again to free it; if you end a "
                 "gdbserver instead, send the program kill -CONT afterwards"
               : "No stop was under way, so the target is running; --reconnect carries on after such failures");
}

}  // namespace pmp
