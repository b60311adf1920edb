#include "trace/stub_connection.h"

#include <csignal>

#include "base/text.h"
#include "image/file_cache.h"
#include "rsp/client/downloader.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/stop_reply.h"

namespace pmp {
namespace {

constexpr int kGdbIllegal = 4;
/// A sampler must not ask for these events, so the greeting has not.
constexpr std::string_view kTraceFeatures = "multiprocess+;swbreak+;fork-events+;vfork-events+;exec-events+";

std::string request_for_events() { return fmt::format("qSupported:{};xmlRegisters=i386", kTraceFeatures); }

/// gdbserver passes on by itself all signals but those that the CPU raises, which may come from a copied instruction,
/// and those of job control. When it detaches it drops what may be left of our breakpoints and of its own stops; a
/// real breakpoint or illegal instruction then runs again.
void tell_signals(Link& link) {
  std::string passed;
  std::string delivered;
  for (int signal = 1; signal <= gdb_signal::kHighest; ++signal) {
    const int number = gdb_signal::to_linux(signal);
    if (number == 0 || signal == gdb_signal::kTrap || signal == kGdbIllegal || signal == gdb_signal::kStop) continue;
    delivered += fmt::format("{:x};", signal);
    if (!gdb_signal::stops_job(signal) && number != SIGCONT && number != SIGSEGV && number != SIGBUS &&
        number != SIGFPE)
      passed += fmt::format("{:x};", signal);
  }
  link.send("QPassSignals:" + passed);
  link.send("QProgramSignals:" + delivered);
}

}  // namespace

StubConnection::StubConnection(const RemoteOptions& remote, bool again) : Stub(remote), remote_(remote) {
  const Bytes features = has_non_stop() ? link().call(request_for_events()).data : "";
  for (const std::string_view feature : split(kTraceFeatures, ';')) {
    if (contains(";" + features, fmt::format(";{}", feature))) continue;
    // A serial line has no connections, so a reply that was still under way has been taken for the greeting.
    if (again) fail<LinkError>("the stub's replies are out of step");
    const int pid = present_process(*this);
    link().send(pid != 0 && offers("multiprocess+") ? fmt::format("D;{:x}", pid) : "D");
    // A probe leaves its core halted at a detach.
    if (!serves_a_process() && !is_emulator()) link().send_unanswered("c");
    link().wait([this] { return link().is_idle(); }, now() + kSecond);
    fail(
        "pmp trace needs a gdbserver on Linux, which reports forks and breakpoints, and {} at {} does not; sample with "
        "pmp remote instead",
        name(), remote.address);
  }
  tell_signals(link());
}

void StubConnection::ask_for_events_again() { link().send(request_for_events()); }

std::vector<Reply> StubConnection::stop_all() {
  constexpr int kMostReports = 1 << 16;
  link().on_notification({});
  // Non-stop mode's `?` crashes gdbserver 13 if a killed client has left a thread with no status.
  for (const char* request : {"QNonStop:0", "?", "QNonStop:1"}) link().send(request);
  std::vector<Reply> reports;
  std::set<int> threads;
  for (int i = 0; i < kMostReports; ++i) {
    Reply reply = link().call(i == 0 ? "?" : "vStopped");
    if (reply.damaged) fail<LinkError>("a reply arrived damaged");
    const auto stop = StopReply::parse(reply.data);
    if (!stop) return reports;
    // A report that was sent and not acknowledged stays first in the queue, and its thread comes once more.
    if (stop->thread.tid == 0 || threads.insert(stop->thread.tid).second) reports.push_back(std::move(reply));
  }
  fail<LinkError>("the stub reports over {} stopped threads", with_commas(kMostReports));
}

int StubConnection::choose_process() {
  const int present = present_process(*this);
  if (present == 0) link().call("!");
  const int wanted = remote_.name.empty() ? remote_.pid : find_remote_process(*this, remote_.name);
  if (present != 0 && (wanted == 0 || wanted == present)) return present;
  if (present != 0) {
    link().call(fmt::format("D;{:x}", present));
    fail("the gdbserver at {} had process {}, not {}; leave out --pid and --name, or start gdbserver with --multi",
         remote_.address, present, wanted);
  }
  if (wanted == 0) fail("the gdbserver at {} has no process; choose one with --pid or --name", remote_.address);
  check_attachable(*this, wanted);
  if (link().call(fmt::format("vAttach;{:x}", wanted)).failed()) {
    fail("gdbserver can't attach to process {}; start it as root or as that process's user, and detach any debugger",
         wanted);
  }
  return wanted;
}

Fd StubConnection::download(const std::vector<std::string>& paths, const std::string& build_id) {
  constexpr size_t kInFlight = 8;
  struct State {
    int fd = HostFiles::kNone;
    uint64_t size = 0;
    Bytes content;
    bool broken = false;
  };
  const auto state = std::make_shared<State>();
  for (const std::string& path : paths) {
    if (state->fd == HostFiles::kNone) files().open(path, [state](int fd) { state->fd = fd; });
    link().wait_for_replies();
  }
  if (state->fd == HostFiles::kNone) return {};
  files().size_of(state->fd, [state](std::optional<uint64_t> size) { state->size = size.value_or(0); });
  link().wait_for_replies();
  Fd file = find_cached_file(build_id, state->size);
  state->broken = state->size == 0 || state->size > Downloader::kLargestFile;
  for (uint64_t offset = 0; !file && !state->broken && offset < state->size; link().wait_for_replies()) {
    for (size_t i = 0; i < kInFlight && offset < state->size; ++i, offset += files().chunk_size()) {
      files().read(state->fd, offset, files().chunk_size(), [state, offset](const std::optional<Bytes>& data) {
        state->broken |= !data || state->content.size() != offset;
        state->content += data.value_or("");
      });
    }
  }
  files().close(state->fd);
  if (!file && !state->broken && state->content.size() == state->size) file = add_cached_file(state->content);
  return file;
}

}  // namespace pmp
