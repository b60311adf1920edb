#include "scripted_stub.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/text.h"
#include "rsp/client/stop_reply.h"
#include "rsp/wire/packet.h"

namespace pmp {
namespace {

constexpr uint64_t kScriptedPacketSize = 0x1000;
constexpr int kScriptedStubPid = 7;

Bytes file_data(ByteView data) { return fmt::format("F{:x};{}", data.size(), escape_binary(data)); }

uint64_t hex_argument(std::string_view arguments, size_t index) {
  return parse_integer(split(arguments, ',').at(index), 16).value_or(0);
}

std::string hex_word(uint64_t value) {
  Bytes bytes;
  put_number(bytes, value, 8);
  return to_hex(bytes);
}

}  // namespace

class ScriptedStub::Line final : public Transport {
 public:
  explicit Line(ScriptedStub& stub) : stub_(stub) {
    stub_.connected_ = stub_.acknowledges_ = true;
    stub_.threads_have_status_ = false;
    stub_.output_.clear();
  }

  Traits traits() const override { return {.noisy = stub_.noisy}; }
  void write(ByteView bytes) override { stub_.receive(bytes); }

  ByteView read(Nanos deadline) override {
    arrived_ = std::exchange(stub_.output_, {});
    if (!arrived_.empty()) return arrived_;
    if (!stub_.connected_) fail<LinkClosed>("the other side closed the connection");
    // Nothing can arrive while the only thread waits.
    std::this_thread::sleep_for(std::chrono::nanoseconds(deadline - now()));
    return {};
  }

 private:
  ScriptedStub& stub_;
  Bytes arrived_;
};

ScriptedStub::ScriptedStub(Kind kind) : kind_(kind), attached_(kind != Kind::multi) {
  options.address = "script";
  options.connect = [this](const std::string& /*address*/, Nanos /*deadline*/, const TransportOptions& /*options*/) {
    return std::make_unique<Line>(*this);
  };
  if (attached_) stop(ScriptedProcess::kPid);
  if (!attached_) options.choice.pid = ScriptedProcess::kPid;
}

ScriptedStub::~ScriptedStub() {
  CHECK(join(forbidden, "; ") == "");
  for (const auto& [prefix, action] : actions_) FAIL_CHECK("no request started with " << prefix);
}

void ScriptedStub::before(std::string prefix, std::function<void()> action) {
  actions_.emplace_back(std::move(prefix), std::move(action));
}

void ScriptedStub::answer(std::string prefix, Bytes reply) {
  before(std::move(prefix), [this, reply = std::move(reply)] { next_reply_ = reply; });
}

size_t ScriptedStub::count(std::string_view prefix) const {
  size_t found = 0;
  for (const auto& write : writes_) {
    for (const std::string& request : write) found += request.starts_with(prefix) ? 1 : 0;
  }
  return found;
}

std::string ScriptedStub::write_from(std::string_view prefix) const {
  std::vector<std::string> names;
  for (auto write = writes_.rbegin(); write != writes_.rend() && names.empty(); ++write) {
    for (const std::string& request : *write) {
      if (names.empty() && !request.starts_with(prefix)) continue;
      std::string name = request;
      if (name[0] == 'm' || name[0] == 'G') name.resize(1);
      if (name.starts_with("qXfer:") || name.starts_with("vFile:")) name.resize(name.find(':', 6));
      // How many pieces a stack is read in is of no interest.
      if (name != "m" || names.empty() || names.back() != name) names.push_back(name);
    }
  }
  return join(names, " ");
}

// Events.

void ScriptedStub::stop(int tid) {
  ScriptedProcess::Thread& thread = process.threads.at(tid);
  if (std::exchange(thread.stopped, true)) return;
  ++thread.stops;
  thread.signal = 0;
  thread.event.clear();
  thread.siginfo = scripted_siginfo(SIGSTOP, SI_TKILL, kScriptedStubPid);
  thread.rax = thread.activity == ScriptedProcess::Activity::epoll_wait ? -EINTR : 0;
}

void ScriptedStub::resume(int tid, int signal) {
  ScriptedProcess::Thread& thread = process.threads.at(tid);
  const bool queued =
      std::any_of(reports_.begin(), reports_.end(), [&](const Report& each) { return each.tid == tid; });
  if (!thread.stopped || queued) return;
  thread.stopped = false;
  thread.failed_calls += thread.rax == -EINTR ? 1 : 0;
  if (signal != 0) thread.delivered.push_back(signal);
  if (!gdb_signal::stops_job(signal) || process.caught != 0) return;
  for (const auto& [each, any] : process.threads) report_stop(each, signal, "");
}

std::string ScriptedStub::report_of(int tid) const {
  const ScriptedProcess::Thread& thread = process.threads.at(tid);
  return fmt::format("T{:02x}{}07:{};10:{};thread:{};", thread.signal, thread.event, hex_word(thread.sp),
                     hex_word(ScriptedProcess::kPc), ThreadId{ScriptedProcess::kPid, tid}.text());
}

void ScriptedStub::report_stop(int tid, int signal, Bytes siginfo, std::string event) {
  stop(tid);
  ScriptedProcess::Thread& thread = process.threads.at(tid);
  thread.signal = signal;
  thread.siginfo = std::move(siginfo);
  thread.event = std::move(event);
  queue_report({tid, report_of(tid)});
}

void ScriptedStub::send_signal(int tid, int signal) {
  constexpr int kShell = 9;
  report_stop(tid, signal, scripted_siginfo(gdb_signal::to_linux(signal), SI_USER, kShell));
}

void ScriptedStub::exec(std::string program) {
  std::erase_if(process.threads, [](const auto& entry) { return entry.first != ScriptedProcess::kPid; });
  process.program = std::move(program);
  report_stop(ScriptedProcess::kPid, gdb_signal::kTrap, scripted_siginfo(SIGTRAP, 0x405, ScriptedProcess::kPid),
              fmt::format("exec:{};", to_hex(process.program)));
}

void ScriptedStub::exit(int status) {
  process.threads.clear();
  attached_ = false;
  queue_report({0, fmt::format("W{:x};process:{:x}", status, ScriptedProcess::kPid)});
}

void ScriptedStub::forget_process() {
  attached_ = notified_ = false;
  reports_.clear();
  descriptors_.clear();
  for (auto& [tid, thread] : process.threads) thread.stopped = false;
}

void ScriptedStub::queue_report(Report report) {
  if (kind_ != Kind::all_stop) {
    reports_.push_back(std::move(report));
    return notify();
  }
  for (const auto& [tid, thread] : process.threads) stop(tid);
  output_ += frame_packet(report.text);
}

void ScriptedStub::notify() {
  if (!connected_ || !non_stop_ || reports_.empty() || std::exchange(notified_, true)) return;
  Bytes packet = "%" + frame_packet("Stop:" + reports_.front().text).substr(1);
  if (std::exchange(damage_notification_, false)) packet[7] ^= 1;
  output_ += packet;
}

// Requests.

void ScriptedStub::receive(ByteView bytes) {
  writes_.emplace_back();
  for (size_t at = 0; at < bytes.size() && connected_; ++at) {
    if (bytes[at] == '\x03') take_interrupt();
    if (bytes[at] != '$') continue;
    const size_t end = bytes.find('#', at);
    const std::string request(bytes.substr(at + 1, end - at - 1));
    at = end + 2;
    const auto due = std::find_if(actions_.begin(), actions_.end(),
                                  [&](const auto& entry) { return request.starts_with(entry.first); });
    if (due != actions_.end()) {
      const std::function<void()> action = std::move(due->second);
      actions_.erase(due);
      action();
    }
    if (!connected_) return;
    check_allowed(request);
    writes_.back().push_back(request);
    if (acknowledges_) output_ += '+';
    // The reply goes before any report that the request causes.
    const size_t reply_at = output_.size();
    const std::optional<Bytes> reply = next_reply_ ? std::exchange(next_reply_, std::nullopt) : serve(request);
    if (reply) output_.insert(reply_at, frame_packet(*reply));
    notify();
  }
}

void ScriptedStub::take_interrupt() {
  constexpr int kInterrupt = 2;
  writes_.back().emplace_back("^C");
  if (non_stop_) forbidden.emplace_back("0x03");
  if (attached_) send_signal(ScriptedProcess::kPid, kInterrupt);
}

void ScriptedStub::check_allowed(const std::string& request) {
  const auto rule = [&](bool broken, const char* name) {
    if (broken) forbidden.push_back(fmt::format("{} ({})", request, name));
  };
  const std::vector<std::string>& write = writes_.back();
  const bool stopping =
      std::any_of(write.begin(), write.end(), [](const std::string& each) { return each.starts_with("vCont;t"); });
  const auto thread = process.threads.find(selected_);
  rule(request == "vCtrlC", "an interrupt");
  rule(request == "g" && stopping, "in the write that stops the thread");
  rule(request == "g" && thread != process.threads.end() && !thread->second.stopped, "of a running thread");
  rule(request.starts_with("qXfer:threads") && non_stop_, "stops all threads");
  rule(request.starts_with("qXfer:osdata:read:proc"), "can hang gdbserver");
  rule(request == "qsThreadInfo" && non_stop_, "in non-stop mode");
  rule(request == "?" && non_stop_ && !threads_have_status_, "the first, in non-stop mode");
  rule(request[0] == 'm' && 2 * hex_argument(request.substr(1), 1) >= kScriptedPacketSize, "too long");
  rule(request == "k" || request.starts_with("vKill"), "kills the program");
}

std::optional<Bytes> ScriptedStub::serve(const std::string& request) {
  const std::string_view rest = std::string_view(request).substr(1);
  if (request.starts_with("vFile:")) return serve_file(rest.substr(5));
  if (request.starts_with("vCont;")) return serve_resume(rest.substr(5));
  if (request[0] == 'q') return serve_query(request);
  if (request == "?") return serve_status();
  if (request[0] == 'D') return serve_detach();
  if (request == "vStopped") {
    if (!reports_.empty()) reports_.pop_front();
    notified_ = !reports_.empty();
    return notified_ ? reports_.front().text : "OK";
  }
  if (request == "!") stays_ = true;
  if (request == "QStartNoAckMode") acknowledges_ = false;
  if (request.starts_with("QNonStop:")) non_stop_ = request.ends_with('1');
  if (request == "!" || request[0] == 'Q') return "OK";
  if (request.starts_with("vAttach;")) {
    attached_ = true;
    report_stop(ScriptedProcess::kPid, gdb_signal::kTrap, scripted_siginfo(SIGSTOP, SI_KERNEL, 0));
    return "OK";
  }
  const int tid =
      request[0] == 'H' ? ThreadId::parse(rest.substr(1)).value_or(ThreadId{0, ScriptedProcess::kPid}).tid : selected_;
  if (!attached_ || !process.threads.contains(tid)) return "E01";
  selected_ = tid;
  if (request == "g") return to_hex(process.registers(tid));
  if (request[0] == 'm') {
    return to_hex(ScriptedProcess::memory({hex_argument(rest, 0), hex_argument(rest, 0) + hex_argument(rest, 1)}));
  }
  if (request[0] == 'G') process.threads[tid].rax = static_cast<int64_t>(load_number(from_hex(rest)->data(), 8));
  return "OK";
}

Bytes ScriptedStub::serve_query(const std::string& request) {
  if (request.starts_with("qSupported")) {
    return fmt::format(
        "PacketSize={:x};QStartNoAckMode+;QPassSignals+;QProgramSignals+;qXfer:auxv:read+;qXfer:features:read+;"
        "multiprocess+;swbreak+;fork-events+;vfork-events+;exec-events+{}",
        kScriptedPacketSize, kind_ == Kind::all_stop ? "" : ";QNonStop+");
  }
  if (request.starts_with("qXfer:features:read:")) {
    const std::string_view window = std::string_view(request).substr(request.rfind(':') + 1);
    const Bytes part = ScriptedProcess::description().substr(hex_argument(window, 0), hex_argument(window, 1));
    return (part.size() == hex_argument(window, 1) ? "m" : "l") + part;
  }
  if (request.starts_with("qXfer:siginfo:")) {
    const auto thread = process.threads.find(selected_);
    if (thread == process.threads.end() || thread->second.siginfo.empty()) return "E01";
    return "m" + escape_binary(thread->second.siginfo);
  }
  if (!request.ends_with("ThreadInfo")) return "";
  const auto next = process.threads.upper_bound(request == "qfThreadInfo" ? 0 : last_listed_);
  if (!attached_ || next == process.threads.end()) return "l";
  last_listed_ = next->first;
  return "m" + ThreadId{ScriptedProcess::kPid, last_listed_}.text();
}

Bytes ScriptedStub::serve_status() {
  if (!non_stop_) {
    threads_have_status_ = true;
    if (!attached_) return "W00";
    for (const auto& [tid, thread] : process.threads) stop(tid);
    selected_ = process.threads.begin()->first;
    return report_of(selected_);
  }
  // A report that has been announced stays first in the queue.
  reports_.resize(notified_ ? 1 : 0);
  for (const auto& [tid, thread] : process.threads) {
    if (attached_ && thread.stopped) reports_.push_back({tid, report_of(tid)});
  }
  notified_ = !reports_.empty();
  return notified_ ? reports_.front().text : "OK";
}

std::optional<Bytes> ScriptedStub::serve_resume(std::string_view action) {
  const auto [verb, whom] = cut(cut(action, ';').first, ':');
  const int named = ThreadId::parse(whom).value_or(ThreadId{}).tid;
  const bool all = whom.empty() || action.ends_with(";c");
  for (const auto& [tid, thread] : process.threads) {
    if (verb == "t" && tid == named && !thread.stopped && thread.activity != ScriptedProcess::Activity::disk_wait) {
      stop(tid);
      queue_report({tid, report_of(tid)});
    } else if (verb != "t" && (all || tid == named)) {
      resume(tid, tid == named ? parse_integer<int>(verb.substr(1), 16).value_or(0) : 0);
    }
  }
  return non_stop_ ? std::optional<Bytes>("OK") : std::nullopt;
}

Bytes ScriptedStub::serve_detach() {
  attached_ = notified_ = false;
  reports_.clear();
  for (auto& [tid, thread] : process.threads) thread.stopped = gdb_signal::stops_job(thread.signal) && thread.stopped;
  connected_ = stays_;
  return "OK";
}

std::optional<Bytes> ScriptedStub::content_of(const std::string& path) {
  if (path == "/proc/self/status") return "";
  return files.contains(path) ? files[path] : process.proc_file(path);
}

Bytes ScriptedStub::serve_file(std::string_view request) {
  constexpr const char* kFailed = "F-1,2";
  const auto [operation, arguments] = cut(request, ':');
  if (operation == "open" || operation == "readlink") {
    const std::string path = from_hex(cut(arguments, ',').first).value_or("");
    if (operation == "readlink" && path == "/proc/self/fd/3") return file_data("/proc/100/task/100/mem");
    if (operation == "readlink") return path.ends_with("/exe") ? file_data(process.program) : kFailed;
    if (!content_of(path)) return kFailed;
    uint64_t fd = 4;
    while (!descriptors_.try_emplace(fd, path).second) ++fd;
    return fmt::format("F{:x}", fd);
  }
  const uint64_t fd = hex_argument(arguments, 0);
  if (operation == "close") return descriptors_.erase(fd) != 0 ? "F0" : kFailed;
  const std::optional<Bytes> content = descriptors_.contains(fd) ? content_of(descriptors_[fd]) : std::nullopt;
  if (!content) return kFailed;
  if (operation == "pread") {
    return file_data(
        content->substr(std::min<size_t>(hex_argument(arguments, 2), content->size()), hex_argument(arguments, 1)));
  }
  Bytes status(28, '\0');  // Then comes the size, big-endian.
  put_number(status, __builtin_bswap64(content->size()), 8);
  return file_data(status);
}

}  // namespace pmp
