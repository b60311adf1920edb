#include "capture/local/local_target.h"

#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "base/error.h"
#include "capture/local/cpu_lottery.h"
#include "capture/local/local_process.h"
#include "capture/local/preemptor.h"
#include "capture/local/process_set.h"
#include "capture/local/scheduling.h"
#include "capture/local/stop_planner.h"
#include "capture/local/stopper.h"
#include "ptrace/access.h"

namespace pmp {
namespace {

/// How long the next CPU's stops wait for this one's, so that threads are held one at a time.
constexpr Nanos kTurn = 500 * kMicrosecond;
/// When a stop is given up. What it then does to a system call can't be seen, so one that is merely slow gets longer.
constexpr Nanos kBlockedStopPatience = 500 * kMillisecond;
constexpr Nanos kSlowStopPatience = 10 * kSecond;
/// A thread needs a CPU to stop, and may have to wait while each other one has its turn.
constexpr Nanos kLongestSlice = 5 * kMillisecond;
/// In less, a thread that gets the CPU does not get going.
constexpr Nanos kShortestSleep = 20 * kMicrosecond;
/// Beyond this, finished ones are put to use again within a tick.
constexpr size_t kManyStoppers = 16;

/// The wait status of a process that its parent has collected. The kernel keeps it for a pidfd since Linux 6.15.
std::optional<int> kept_wait_status(const Fd& pidfd) {
  struct Info {
    uint64_t mask;
    uint64_t cgroup;
    std::array<uint32_t, 11> ids;
    int32_t wait_status;
  };
  constexpr uint64_t kWantExit = 8;
  Info info{kWantExit, 0, {}, 0};
  if (ioctl(pidfd.get(), _IOWR(0xff, 11, Info), &info) != 0 || (info.mask & kWantExit) == 0) return std::nullopt;
  return info.wait_status;
}

/// 0 with --all.
int choose_local_process(const LocalOptions& local) {
  if (local.launched) return local.launched->pid();
  const TargetChoice& choice = local.choice;
  if (choice.all) return 0;
  if (!choice.wait) return check_access(choice.name.empty() ? choice.pid : find_process(choice.name));
  const int pid = wait_for_process(choice.name, local.is_cancelled);
  if (pid == 0) fail("{}", choice.describe_cancelled_wait());
  return pid;
}

class LocalTarget final : public Target {
 public:
  LocalTarget(LocalOptions local, const CaptureOptions& options, CaptureQueue& queue)
      : local_(std::move(local)),
        pid_(choose_local_process(local_)),
        options_(options),
        queue_(queue),
        pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0))),
        processes_(local_.choice, local_.stub, open_chosen(), options_, queue_),
        chosen_(processes_.chosen()) {
    queue_.set(fact::kKind, TargetKind::local);
    if (chosen_ == nullptr) return;
    queue_.set(fact::kPid, pid_);
    describe_program();
    keep_ahead_of(chosen_->runnable());
  }

  ~LocalTarget() override { stoppers_.clear(); }

  const Arch* arch() const override { return chosen_ == nullptr ? nullptr : chosen_->arch(); }
  std::shared_ptr<const CodeFile> executable() const override {
    return chosen_ == nullptr ? nullptr : chosen_->executable();
  }
  bool ended() const override { return ended_; }

  void sample(const Tick& tick) override {
    bool by_timer = std::exchange(woken_by_timer_, false);
    // At a high rate the last tick's stops may be just about to end.
    for (const auto& stopper : stoppers_) {
      if (!stopper->is_busy() || now() > stopper->busy_since() + kTurn) continue;
      stopper->wait_until_done(stopper->busy_since() + kTurn);
      by_timer = false;
    }
    const Nanos cpu_before = cpu_before_sleep_ ? *std::exchange(cpu_before_sleep_, std::nullopt) : own_cpu_time();
    last_tick_ = tick;
    collect();
    std::vector<StopRequest> requests;
    requests.reserve(std::exchange(runnable_, 0));
    int highest_priority = 0;
    const CpuDraw draw = lottery_.take_draw(sched_getcpu());
    std::set<int> crowded_cpus;
    for (const LocalProcess* process : processes_.poll(tick, draw, requests)) {
      crowded_cpus.insert(process->crowded_cpus().begin(), process->crowded_cpus().end());
      highest_priority = std::max(highest_priority, process->highest_priority());
      runnable_ += process->runnable();
    }
    outrank(highest_priority);
    keep_ahead_of(runnable_, !draw.lots.empty() || (cpus_.has_only_one() && !options_.wall));
    const StopPlanner::RealTime real_time = real_time_threads();
    // A real-time thread could come to the only CPU that is left to us.
    const std::set<int> busy_cpus =
        real_time == StopPlanner::RealTime::none ? steadily_used_cpus(requests) : std::set<int>();
    // The search of a crowd has let it run on.
    by_timer &= !crowded_cpus.contains(draw.cpu);
    note_for_lottery(std::move(crowded_cpus), requests);
    draw.keep_winners(requests);
    // Not by the clock: while we waited for our CPU, the target had it.
    const Nanos spent = own_cpu_time() - cpu_before;
    const bool is_late = by_timer && was_kept_waiting(now() - alarm_, spent);
    std::vector<StopJob> jobs =
        planner_.plan(std::move(requests), {tick, sched_getcpu(), spent, by_timer, real_time, is_late, alarm_});
    const int first_cpu = jobs.empty() ? StopJob::kAnyCpu : jobs[0].stops[0].request.cpu;
    Stopper* previous = nullptr;
    for (StopJob& job : jobs) {
      // A thread that the tick has frozen must not get the CPU before its own stop is under way.
      if (previous != nullptr && job.strategy != StopJob::Strategy::tick_timer)
        previous->wait_until_done(now() + kTurn);
      if (stoppers_.size() >= kManyStoppers) collect();
      if (job.strategy == StopJob::Strategy::preemptor) job.preemptor = &preemptors_.at(job.stops[0].request.cpu);
      previous = &free_stopper(job.cpu);
      previous->start(std::move(job));
    }
    cpus_.avoid(busy_cpus);
    cpus_.stay_on(
        lottery_.draw_cpu([&](int cpu) { return real_time == StopPlanner::RealTime::none && cpus_.may_use(cpu); }));
    if (first_cpu != StopJob::kAnyCpu) watch_frequency(first_cpu);
    if (now() >= next_cpu_reading_) note_own_cpu_time();
    if (chosen_ != nullptr && chosen_->ended()) note_end();
  }

  void wait_until(Nanos time) override {
    constexpr Nanos kLongestWait = 20 * kMillisecond;
    const Nanos wait = std::clamp<Nanos>(time - now(), 0, kLongestWait);
    const timespec timeout = to_timespec(wait);
    const int cpu = sched_getcpu();
    alarm_ = time;
    cpu_before_sleep_ = own_cpu_time();
    pollfd end{ended_ ? -1 : pidfd_.get(), POLLIN, 0};
    if (wait > 0 && (ppoll(&end, 1, &timeout, nullptr) > 0 || wait == kLongestWait) && !ended_) {
      collect();
      if (chosen_ != nullptr) chosen_->check_alive();
      if (chosen_ != nullptr && chosen_->ended()) note_end();
    }
    woken_by_timer_ = wait >= kShortestSleep && sched_getcpu() == cpu;
  }

  void settle() override {
    // The CPU time that the program uses during the wait is no part of the run.
    processes_.publish();
    // The threads that are slow to stop would miss their last samples. And what a stop that is given up has done to a
    // system call can't be seen.
    const Nanos deadline = now() + 2 * kSecond;
    for (const auto& stopper : stoppers_) {
      stopper->wait_until_done(deadline);
      stopper->cancel();
    }
    collect();
    stoppers_.clear();
    processes_.flush(last_tick_);
    if (own_cpu_time_) note_own_cpu_time();
  }

  void restart_clock() override {
    processes_.restart_clock();
    own_cpu_time_.reset();
    note_own_cpu_time();
  }

  void keep_out_of_the_way(std::thread& thread) override { cpus_.include(thread.native_handle()); }

  void release() override {
    stoppers_.clear();
    cpus_.end();
    keep_ahead_of(0);
    local_.launched.reset();
  }

 private:
  static void prepare_own_process() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = std::min<rlim_t>(files.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &files);
    // A stop then wakes its stopper without the cost of a signal.
    struct sigaction children {};
    children.sa_handler = SIG_DFL;
    children.sa_flags = SA_NOCLDSTOP;
    sigaction(SIGCHLD, &children, nullptr);
    wake_promptly();
  }

  std::unique_ptr<LocalProcess> open_chosen() {
    prepare_own_process();
    if (local_.choice.all) return nullptr;
    return local_.launched ? std::make_unique<LocalProcess>(pid_, false, options_, queue_) : attach();
  }

  /// In the middle of an exec a process has no program, and on a busy CPU that can last.
  std::unique_ptr<LocalProcess> attach() {
    constexpr Nanos kLongestExec = 2 * kSecond;
    for (const Nanos deadline = now() + kLongestExec; now() < deadline;) {
      auto process = std::make_unique<LocalProcess>(pid_, true, options_, queue_);
      if (process->arch() != nullptr) return process;
      process->check_alive();
      if (process->ended()) fail("process {} has ended already; start it again", pid_);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    fail("process {} runs a kind of code that pmp does not know; look at it with file -L /proc/{}/exe", pid_, pid_);
  }

  void describe_program() {
    if (executable() == described_) return;
    described_ = executable();
    queue_.set(fact::kProgram, base_name(described_->path));
    if (arch() != nullptr) queue_.set(fact::kArch, arch()->name);
  }

  void note_for_lottery(std::set<int> cpus, const std::vector<StopRequest>& requests) {
    for (const StopRequest& request : requests) {
      if (request.goes_by_lot) cpus.insert(request.cpu);
    }
    lottery_.note(cpus);
  }

  StopPlanner::RealTime real_time_threads() const {
    if (unbeaten_priority_ > 0) return StopPlanner::RealTime::above_pmp;
    return priority_ > 1 ? StopPlanner::RealTime::below_pmp : StopPlanner::RealTime::none;
  }

  /// A real-time thread would starve a stopper on its CPU, perhaps while that holds another thread.
  void outrank(int priority) {
    if (priority < priority_ || priority <= unbeaten_priority_) return;
    if (run_in_real_time(priority + 1)) {
      settle();
      priority_ = priority + 1;
    } else {
      unbeaten_priority_ = priority;
      queue_.set(fact::kOutranked, priority);
    }
  }

  /// Among very many runnable threads, a fair share of a CPU is too little to poll them. And where pmp has to share a
  /// CPU, the threads there must stay frozen until their stops begin. At other times real-time priority is worse: it
  /// wakes pmp where it last ran, and not on an idle CPU.
  void keep_ahead_of(size_t runnable, bool is_tied_to_cpu = false) {
    const bool ahead = is_tied_to_cpu || runnable > (keeps_ahead_ ? kManyRunnable / 2 : kManyRunnable);
    if (priority_ > 1 || chosen_policy_ || std::exchange(keeps_ahead_, ahead) == ahead) return;
    ahead ? void(run_in_real_time(1)) : run_fairly();
  }

  Stopper& free_stopper(int cpu) {
    for (const auto& stopper : stoppers_) {
      if (stopper->cpu() == cpu && stopper->is_free() && !stopper->is_cancelled()) return *stopper;
    }
    std::erase_if(stoppers_, [](const auto& stopper) { return stopper->is_cancelled() && stopper->is_free(); });
    return *stoppers_.emplace_back(std::make_unique<Stopper>(cpu, priority_));
  }

  Nanos patience_with(const Stopper& stopper) const {
    return (stopper.is_blocked() ? kBlockedStopPatience : kSlowStopPatience) +
           static_cast<Nanos>(runnable_) * kLongestSlice;
  }

  void collect() {
    for (const auto& stopper : stoppers_) {
      if (stopper->is_busy() && now() - stopper->busy_since() > patience_with(*stopper)) {
        stopper->cancel();
        queue_.set(fact::kUnstoppable);
      }
      if (!stopper->is_done()) continue;
      StopJob job = stopper->take_job();
      for (auto& [request, result] : job.stops) {
        if (result.hold > 0) result.hold += std::exchange(job.overhead, 0);
        processes_.finish(request, std::move(result));
      }
    }
    describe_program();
  }

  void note_end() {
    if (ended_) return;
    ended_ = true;
    settle();
    std::optional<int> status = local_.launched ? local_.launched->collect(1000) : kept_wait_status(pidfd_);
    if (!status) status = chosen_->wait_status();

    queue_.set(fact::kEnding, status ? describe_wait_status(*status) : "ended");
    if (status) queue_.set(fact::kExitStatus, exit_code_of(*status));
  }

  /// Of pmp, or of the agent and the gdbserver that has started it.
  void note_own_cpu_time() {
    next_cpu_reading_ = now() + 100 * kMillisecond;
    const auto stub_time = [this](std::string_view file) { return cpu_time_in(thread_file(local_.stub, file)); };
    Nanos total = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    if (local_.stub != 0) total += stub_time("schedstat").value_or(stub_time("stat").value_or(0));
    const Nanos used = std::max<Nanos>(total - std::exchange(own_cpu_time_, total).value_or(total), 0);
    queue_.add_profiler_time({used, ProfilerTime::Work::mixed});
    if (local_.stub != 0) queue_.count(fact::kStubCpuTime, used);
  }

  void watch_frequency(int cpu) {
    if (now() < next_frequency_check_) return;
    next_frequency_check_ = now() + kSecond;
    note_frequency(queue_, read_file(frequency_file(cpu)).value_or(""));
  }

  LocalOptions local_;
  int pid_;
  CaptureOptions options_;
  CaptureQueue& queue_;
  Fd pidfd_;
  ProcessSet processes_;
  /// Null with --all.
  LocalProcess* chosen_;
  std::map<int, Preemptor> preemptors_;
  std::vector<std::unique_ptr<Stopper>> stoppers_;
  std::shared_ptr<const CodeFile> described_;
  Tick last_tick_;
  bool ended_ = false;
  bool woken_by_timer_ = false;
  Nanos alarm_ = 0;
  /// A thread that shares our CPU also loses the time that we need to fall asleep and to wake.
  std::optional<Nanos> cpu_before_sleep_;
  bool chosen_policy_ = has_chosen_policy();
  size_t runnable_ = 0;
  CpuLottery lottery_{static_cast<uint32_t>(now())};
  bool keeps_ahead_ = false;
  int priority_ = 1;
  int unbeaten_priority_ = 0;
  Nanos next_frequency_check_ = 0;
  Nanos next_cpu_reading_ = 0;
  std::optional<Nanos> own_cpu_time_;
  StopPlanner planner_{options_, [this](int cpu) { return preemptors_.try_emplace(cpu, cpu).first->second.claim(); },
                       static_cast<uint32_t>(now())};
  CpuAvoidance cpus_;
};

}  // namespace

std::unique_ptr<Target> open_local_target(LocalOptions local, const CaptureOptions& options, CaptureQueue& queue) {
  return std::make_unique<LocalTarget>(std::move(local), options, queue);
}

}  // namespace pmp
