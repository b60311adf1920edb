#include "capture/gdbserver/process_survey.h"

#include <algorithm>
#include <optional>

#include "linux/seccomp.h"
#include "linux/syscall_harm.h"
#include "rsp/client/process_choice.h"
#include "rsp/client/process_list.h"
#include "rsp/client/session.h"

namespace pmp {

ProcessSurvey::ProcessSurvey(Stub& stub, int pid, Past past) : stub_(stub), pid_(pid) {
  HostFiles& files = stub.files();
  files.read_whole("/proc/self/status", [this](const std::optional<Bytes>& text) { stub_status_ = text.value_or(""); });
  const Bytes status = files.read_now(fmt::format("/proc/{}/status", pid));
  stub.link().wait_for_replies();
  if (status.empty()) return;
  arch_ = cpu_of_process(stub, pid);

  std::vector<int> tids;
  if (proc_field(status, "Threads") != "1" && stub.offers("qXfer:osdata:read+")) {
    tids = threads_of_process(stub, pid);
  }
  if (tids.empty()) tids.push_back(pid);
  tids.resize(std::min(tids.size(), Session::kMaxThreads));
  for (const int tid : tids) threads_.push_back({.tid = tid});
  if (past == Past::read) read_each(&ProcessSurvey::read_past);
  read_each(&ProcessSurvey::read_thread);
}

void ProcessSurvey::watch_running_threads() {
  constexpr int kReads = 6;
  constexpr Nanos kBetweenReads = 5 * kMillisecond;
  for (int reads = 0; reads < kReads; ++reads) {
    if (std::ranges::all_of(threads_, &Thread::seen_asleep)) return;
    stub_.link().wait([] { return false; }, now() + kBetweenReads);
    read_each(&ProcessSurvey::read_thread);
  }
}

void ProcessSurvey::read_each(void (ProcessSurvey::*read)(size_t)) {
  constexpr size_t kOpenAtOnce = 128;
  for (size_t i = 0; i < threads_.size(); ++i) {
    if (!threads_[i].seen_asleep) (this->*read)(i);
    if ((i + 1) % kOpenAtOnce == 0) stub_.link().wait_for_replies();
  }
  stub_.link().wait_for_replies();
}

void ProcessSurvey::read_past(size_t index) {
  const int tid = threads_[index].tid;
  const auto note = [this, tid](const std::optional<Bytes>& text) {
    if (const auto sched = SchedStat::parse(text.value_or(""))) past_[tid] = *sched;
  };
  stub_.files().read_whole(fmt::format("/proc/{}/task/{}/schedstat", pid_, tid), note);
}

void ProcessSurvey::read_thread(size_t index) {
  HostFiles& files = stub_.files();
  const std::string directory = fmt::format("/proc/{}/task/{}/", pid_, threads_[index].tid);
  if (threads_[index].name.empty()) {
    files.read_whole(directory + "status", [this, index](const std::optional<Bytes>& text) {
      const Bytes status = text.value_or("");
      threads_[index].name = proc_field(status, "Name");
      // Its present call does not matter: it may be in any other by the time of the attach or the detach.
      threads_[index].sandboxed = may_forbid_restart(status, stub_status_);
    });
  }
  files.read_whole(directory + "syscall", [this, &files, index, directory](const std::optional<Bytes>& text) {
    const auto sleep = Sleep::parse(text.value_or(""));
    if (!sleep || sleep->syscall < 0 || arch_ == nullptr) return;
    const auto judge = [this, index, sleep](const std::optional<Bytes>& detail) {
      judge_sleep(index, *sleep, detail.value_or(""));
    };
    if (hides_its_call(*arch_, *sleep)) return files.read_whole(directory + "wchan", judge);
    if (!is_read(*arch_, *sleep)) return judge(std::nullopt);
    files.read_link(fmt::format("{}fd/{}", directory, static_cast<uint32_t>(sleep->arguments[0])), judge);
  });
}

/// `detail` is the wait channel if the kernel hides the call, and else what a read's descriptor links to.
void ProcessSurvey::judge_sleep(size_t index, const Sleep& sleep, std::string_view detail) {
  Thread& thread = threads_[index];
  const bool hidden = hides_its_call(*arch_, sleep);
  const std::string_view channel = hidden ? detail : "";
  thread.call = syscall_of(*arch_, sleep, channel).name;
  thread.sleeps_unsafely = !sleep_survives_stop(*arch_, sleep, hidden ? "" : detail, channel);
  thread.seen_asleep = true;
}

const ProcessSurvey::Thread* ProcessSurvey::sandboxed_thread() const {
  const auto found = std::ranges::find_if(threads_, &Thread::sandboxed);
  return found == threads_.end() ? nullptr : &*found;
}

const ProcessSurvey::Thread* ProcessSurvey::unsafe_sleeper() const {
  const auto found = std::ranges::find_if(threads_, &Thread::sleeps_unsafely);
  return found == threads_.end() ? nullptr : &*found;
}

}  // namespace pmp
