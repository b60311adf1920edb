#include "trace/stub_connection.h"

#include <csignal>

#include "base/text.h"
#include "image/file_cache.h"
#include "target/proc_text.h"
#include "target/remote/stop_reply.h"

namespace pmp {
namespace {

constexpr int kGdbIllegal = 4;

/// gdbserver passes on by itself all signals but those that the CPU raises, which may come from a copied instruction,
/// and those that stop a job. When it detaches it drops what may be left of our breakpoints and of its own stops; a
/// real breakpoint or illegal instruction then runs again.
void tell_signals(Link& link) {
  std::string passed;
  std::string delivered;
  for (int signal = 1; signal <= gdb_signal::kHighest; ++signal) {
    const int number = gdb_signal::to_linux(signal);
    if (number == 0 || signal == gdb_signal::kTrap || signal == kGdbIllegal || signal == gdb_signal::kStop) continue;
    delivered += fmt::format("{:x};", signal);
    if (!gdb_signal::stops_job(signal) && number != SIGSEGV && number != SIGBUS && number != SIGFPE)
      passed += fmt::format("{:x};", signal);
  }
  link.send("QPassSignals:" + passed);
  link.send("QProgramSignals:" + delivered);
}

}  // namespace

StubConnection::StubConnection(const RemoteOptions& remote)
    : remote_(remote), link_(connect_to(remote.address, now() + remote.timeout), remote.timeout) {
  Bytes features;
  try {
    features =
        link_.call("qSupported:multiprocess+;swbreak+;fork-events+;vfork-events+;exec-events+;xmlRegisters=i386").data;
  } catch (const LinkError& error) {
    fail<LinkError>("{} did not answer as a gdbserver ({}); check the port, and that no other debugger is connected",
                    remote.address, error.what());
  }
  for (const char* feature : {"QNonStop", "multiprocess", "swbreak", "fork-events", "vfork-events", "exec-events"}) {
    if (contains(";" + features, fmt::format(";{}+", feature))) continue;
    link_.send("D");
    link_.poll(now() + kSecond);
    fail(
        "the stub at {} does not offer {}, without which breakpoints could harm the program; trace through gdbserver "
        "on Linux, or sample with pmp remote",
        remote.address, feature);
  }
  if (link_.call("QStartNoAckMode").ok()) link_.stop_acknowledging();
  size_t packet_size = 0;
  for (const std::string_view feature : split(features, ';')) {
    if (feature.starts_with("PacketSize="))
      packet_size = parse_integer<uint32_t>(cut(feature, '=').second, 16).value_or(0);
  }
  files_.emplace(link_, std::clamp<size_t>(packet_size, 256, kMaxPacket / 4));
  tell_signals(link_);
}

Bytes StubConnection::read_object(const std::string& object, const std::string& annex) {
  constexpr size_t kLargestObject = 4 << 20;
  Bytes content;
  for (bool more = true; more;) {
    const Reply reply =
        link_.call(fmt::format("qXfer:{}:read:{}:{:x},{:x}", object, annex, content.size(), chunk_size()));
    if (reply.failed() || content.size() > kLargestObject) return {};
    const Bytes part = unescape_binary(ByteView(reply.data).substr(1));
    content += part;
    more = reply.data[0] == 'm' && !part.empty();
  }
  return content;
}

Description StubConnection::describe(int pid) {
  return Description::load([&](const std::string& name) {
    link_.send(fmt::format("Hgp{:x}.0", pid));
    return read_object("features", name);
  });
}

int StubConnection::wanted_process() {
  if (remote_.name.empty()) return remote_.pid;
  const std::vector<int> pids = processes_named(read_object("osdata", "processes"), remote_.name);
  if (pids.size() == 1) return pids[0];
  fail("{} processes on the target are named '{}'; look for it there with ps, and give --pid", pids.size(),
       remote_.name);
}

int StubConnection::choose_process() {
  const Reply first = link_.call("qfThreadInfo");
  const int present = first.data.starts_with('m')
                          ? ThreadId::parse(cut(ByteView(first.data).substr(1), ',').first).value_or(ThreadId{}).pid
                          : 0;
  if (present == 0) link_.call("!");
  const int wanted = wanted_process();
  if (present != 0 && (wanted == 0 || wanted == present)) return present;
  if (present != 0) {
    link_.call(fmt::format("D;{:x}", present));
    fail("the gdbserver at {} had process {}, not {}; leave out --pid and --name, or start gdbserver with --multi",
         remote_.address, present, wanted);
  }
  if (wanted == 0) fail("the gdbserver at {} has no process; choose one with --pid or --name", remote_.address);
  const Bytes status = files_->read_now(fmt::format("/proc/{}/status", wanted));
  if (status.empty()) fail("no such process on the target: {}; look for it there with ps, or give --name", wanted);
  if (proc_field(status, "State").starts_with('T'))
    fail("process {} on the target is stopped, and gdbserver would set it running; send it SIGCONT first", wanted);
  if (link_.call(fmt::format("vAttach;{:x}", wanted)).failed()) {
    fail("gdbserver can't attach to process {}; start it as root or as that process's user, and detach any debugger",
         wanted);
  }
  return wanted;
}

Fd StubConnection::download(const std::vector<std::string>& paths, const std::string& build_id) {
  constexpr uint64_t kLargestFile = uint64_t{1} << 30;
  constexpr size_t kInFlight = 8;
  struct State {
    int fd = HostFiles::kNone;
    uint64_t size = 0;
    Bytes content;
    bool broken = false;
  };
  const auto state = std::make_shared<State>();
  for (const std::string& path : paths) {
    if (state->fd == HostFiles::kNone) files_->open(path, [state](int fd) { state->fd = fd; });
    link_.wait_for_replies();
  }
  if (state->fd == HostFiles::kNone) return {};
  files_->size_of(state->fd, [state](std::optional<uint64_t> size) { state->size = size.value_or(0); });
  link_.wait_for_replies();
  Fd file = find_cached_file(build_id, state->size);
  state->broken = state->size == 0 || state->size > kLargestFile;
  for (uint64_t offset = 0; !file && !state->broken && offset < state->size; link_.wait_for_replies()) {
    for (size_t i = 0; i < kInFlight && offset < state->size; ++i, offset += chunk_size()) {
      files_->read(state->fd, offset, chunk_size(), [state, offset](const std::optional<Bytes>& data) {
        state->broken |= !data || state->content.size() != offset;
        state->content += data.value_or("");
      });
    }
  }
  files_->close(state->fd);
  if (!file && !state->broken && state->content.size() == state->size) file = add_cached_file(state->content);
  return file;
}

}  // namespace pmp
