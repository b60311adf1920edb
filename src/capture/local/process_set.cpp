#include "capture/local/process_set.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "ptrace/access.h"

namespace pmp {
namespace {

/// After this long without CPU time, a process's threads are no longer polled.
constexpr Nanos kRestsAfter = kSecond;
constexpr size_t kRestingChecksPerTick = 128;
/// In cpu mode. It bounds the memory that maps and file headers take, which matters in the agent.
constexpr size_t kMostWatchedProcesses = 256;

/// Nothing if the process is gone.
std::optional<Nanos> read_process_clock(clockid_t clock) {
  timespec time{};
  if (clock_gettime(clock, &time) != 0) return std::nullopt;
  return from_timespec(time);
}

/// The time for which the machine's CPUs have not been idle.
Nanos machine_cpu_time() {
  constexpr std::array<size_t, 5> kBusyFields{1, 2, 3, 6, 7};  // user, nice, system, irq and softirq
  const Bytes line = Fd::open("/proc/stat").read_at(0, 256);
  const std::vector<std::string_view> fields = split(line, ' ');
  Nanos busy = 0;
  for (const size_t field : kBusyFields)
    busy += field < fields.size() ? parse_integer<Nanos>(fields[field]).value_or(0) * 10 * kMillisecond : 0;
  return busy;
}

/// Watching a process takes a descriptor for each of its libraries, and the rest of pmp needs some too.
bool has_spare_descriptors() {
  constexpr long kSpare = 128;
  std::vector<Fd> spare(static_cast<size_t>(std::clamp(sysconf(_SC_OPEN_MAX) / 4, 1L, kSpare)));
  spare[0] = Fd::open("/proc");
  for (size_t i = 1; i < spare.size(); ++i) spare[i] = spare[0].duplicate();
  return static_cast<bool>(spare.back());
}

}  // namespace

ProcessSet::ProcessSet(const TargetChoice& choice, int stub, std::unique_ptr<LocalProcess> chosen,
                       const CaptureOptions& options, CaptureQueue& queue)
    : all_(choice.all),
      follows_others_(choice.all || choice.subprocesses),
      stub_(stub),
      options_(options),
      queue_(queue),
      chosen_(chosen.get()) {
  const bool there_before = choice.command.empty();
  if (chosen_ != nullptr) {
    members_[chosen_->pid()].process = std::move(chosen);
    if (there_before) children_faults_before_ = process_stat(chosen_->pid()).value_or(TaskStat()).children_faults;
  }
  if (follows_others_) discover(there_before);
  if (!all_) return;
  machine_cpu_time_ = machine_cpu_time();
  if (const Arch* own = arch_for_elf(Fd::open("/proc/self/exe").read_at(0, CodeFile::kShortHeadSize)))
    queue_.set(fact::kArch, own->name);
}

void ProcessSet::discover(bool there_before) {
  // The last field of loadavg is the newest process id, so nothing has started while it stays the same.
  const Bytes load = read_file("/proc/loadavg").value_or("");
  const std::string newest = load.substr(load.rfind(' ') + 1);
  if (std::exchange(newest_pid_, newest) == newest) return;
  const std::vector<int> pids = numbered_entries("/proc");
  std::map<int, int> parents;
  for (const int pid : pids) {
    if (members_.contains(pid)) continue;
    if (all_) {
      add(pid, there_before);
    } else if (!std::binary_search(known_pids_.begin(), known_pids_.end(), pid) && pid != getpid()) {
      parents[pid] = process_stat(pid).value_or(TaskStat()).parent;
    }
  }
  // Ids wrap around, so a child may come before its parent.
  const auto adopt = [&](const std::pair<const int, int>& each) {
    if (members_.contains(each.second)) add(each.first, there_before);
    return members_.contains(each.first);
  };
  while (std::erase_if(parents, adopt) > 0) continue;
  known_pids_ = pids;
}

void ProcessSet::add(int pid, bool there_before) {
  clockid_t clock = 0;
  if (clock_getcpuclockid(pid, &clock) != 0) return;
  Member& member = members_[pid];
  member.clock = clock;
  member.cpu_time = there_before ? read_process_clock(clock).value_or(0) : 0;
  if (!there_before || options_.wall) watch(pid, member, there_before);
}

bool ProcessSet::is_profiler(int pid, const std::string& name) const {
  // A stop of another tracer would lengthen the stops that it makes itself.
  const bool by_name = name == "pmp" || name.starts_with("pmp-agent") || name.starts_with("gdbserver");
  return all_ && (by_name || pid == getpid() || pid == stub_);
}

/// If there is none, it lets go of the processes that have been idle for longest.
bool ProcessSet::make_room() {
  for (;;) {
    size_t watched = 0;
    Member* idlest = nullptr;
    for (auto& [pid, member] : members_) {
      if (!member.process || member.process.get() == chosen_) continue;
      ++watched;
      if (member.process->runnable() == 0 && (idlest == nullptr || member.active_at < idlest->active_at))
        idlest = &member;
    }
    if ((options_.wall || watched < kMostWatchedProcesses) && has_spare_descriptors()) return true;
    if (idlest == nullptr || options_.wall) return false;
    let_go(*idlest);
  }
}

void ProcessSet::watch(int pid, Member& member, bool there_before) {
  member.active_at = now();
  member.next_try = member.active_at + kSecond;
  member.unsampled_as = nullptr;
  const auto stat = process_stat(pid);
  if (!stat || has_ended(pid, stat)) return;
  // The kernel's workers are named like kworker/0:1-events.
  member.name = stat->kernel_thread ? cut(stat->name, '/').first : stat->name;
  if (stat->kernel_thread) {
    member.unsampled_as = &fact::kKernelThreadTime;
  } else if (is_profiler(pid, stat->name)) {
    member.unsampled_as = &fact::kProfilerTime;
  } else if (!may_be_traced(pid)) {
    member.unsampled_as = &fact::kRefusedTime;
  } else if (!make_room()) {
    member.unsampled_as = &fact::kCrowdedOutTime;
    member.next_try = member.active_at + 50 * kMillisecond;
    queue_.count(fact::kCrowdedOutTime, 0);  // In wall mode, an idle process is missed too.
  } else {
    member.process = std::make_unique<LocalProcess>(pid, there_before, options_, queue_);
  }
}

bool ProcessSet::check(int pid, Member& member) {
  constexpr size_t kMostNames = 1000;
  const std::optional<Nanos> cpu_time = read_process_clock(member.clock);
  // A clock that has gone back is that of a new process with the same id.
  if (!cpu_time || *cpu_time < member.cpu_time) return false;
  const Nanos used = *cpu_time - std::exchange(member.cpu_time, *cpu_time);
  if (used == 0) return true;
  member.active_at = now();
  if (member.process) return true;
  if (member.unsampled_as == nullptr || now() >= member.next_try) watch(pid, member, true);
  if (member.unsampled_as == nullptr) {
    if (options_.threads.empty()) queue_.add_cpu_time(used);
    return true;
  }
  queue_.count(*member.unsampled_as, used);
  const bool is_listed = unsampled_by_name_.size() < kMostNames || unsampled_by_name_.contains(member.name);
  if (is_listed && member.unsampled_as != &fact::kProfilerTime) unsampled_by_name_[member.name] += used;
  return true;
}

std::vector<const LocalProcess*> ProcessSet::poll(const Tick& tick, const CpuDraw& draw,
                                                  std::vector<StopRequest>& requests) {
  if (follows_others_) discover(false);
  const Nanos start = now();
  const size_t turns = 1 + std::exchange(resting_, 0) / kRestingChecksPerTick;
  const auto is_resting = [&](const Member& member) {
    const bool is_needed = member.process && (options_.wall || member.process->runnable() > 0);
    return !is_needed && start - member.active_at > kRestsAfter;
  };
  for (auto at = members_.begin(); at != members_.end();) {
    auto& [pid, member] = *at;
    const bool is_chosen = chosen_ != nullptr && pid == chosen_->pid();
    const bool rests = is_resting(member);
    resting_ += rests ? 1 : 0;
    const bool is_due = !is_chosen && (!rests || (tick.index + static_cast<uint64_t>(pid)) % turns == 0);
    if (!is_chosen && member.process && member.process->ended()) let_go(member);
    const bool is_gone = is_due && !check(pid, member);
    if (is_gone) let_go(member);
    at = is_gone ? members_.erase(at) : std::next(at);
  }
  // Only now, as watching one process may let go of another.
  std::vector<const LocalProcess*> polled;
  for (auto& [pid, member] : members_) {
    if (!member.process || (member.process.get() != chosen_ && is_resting(member))) continue;
    const size_t before = requests.size();
    member.process->poll(tick, draw, requests);
    if (options_.wall || member.process->runnable() > 0 || requests.size() > before) describe(pid, member);
    if (is_profiler(pid, member.name)) {  // It has become one in an exec.
      requests.erase(requests.begin() + static_cast<ptrdiff_t>(before), requests.end());
      let_go(member);
    } else {
      polled.push_back(member.process.get());
    }
  }
  if (start >= next_publication_) publish();
  return polled;
}

void ProcessSet::describe(int pid, Member& member) {
  if (!follows_others_ || member.described.lock() == member.process->executable()) return;
  const auto stat = process_stat(pid);
  Bytes arguments = Fd::open(fmt::format("/proc/{}/cmdline", pid)).read_at(0, ProcessInfo::kLongestArguments);
  if (!stat || arguments.empty()) return;  // It is in the middle of an exec, or has ended.
  member.described = member.process->executable();
  member.name = stat->name;
  queue_.put(ProcessInfo{pid, stat->name, std::move(arguments)});
}

void ProcessSet::finish(const StopRequest& request, StopResult result) {
  const auto found = members_.find(request.thread->pid);
  if (found == members_.end() || !found->second.process) return;
  Member& member = found->second;
  try {
    member.process->finish(request, std::move(result));
    describe(found->first, member);
  } catch (const Error&) {
    if (member.process.get() == chosen_) throw;
    let_go(member);
    member.unsampled_as = &fact::kRefusedTime;
    member.next_try = now() + 10 * kSecond;
  }
}

void ProcessSet::let_go(Member& member) {
  if (member.process) member.process->note_usage();
  member.process.reset();
}

void ProcessSet::note_usage() {
  Usage all;
  for (auto& [pid, member] : members_) {
    if (member.process) member.process->note_usage();
    if (all_) continue;
    const bool is_chosen = member.process.get() == chosen_;
    const bool has_run = is_chosen || std::exchange(member.usage_as_of, member.cpu_time) != member.cpu_time;
    if (const auto stat = has_run ? process_stat(pid) : std::nullopt;
        stat && (!is_chosen || chosen_->is_same_process())) {
      member.usage = {0, stat->user_time(), stat->system_time};
      // A child's time moves here when it is waited for, which also counts those that no poll has seen.
      if (follows_others_) member.usage += {0, stat->children_user_time, stat->children_system_time};
    }
    all += member.usage;
  }
  if (!all_ && options_.threads.empty()) usage_.update(queue_, all.user, all.system, now());
}

void ProcessSet::publish() {
  constexpr size_t kMostListed = 5;
  next_publication_ = now() + kUsageEvery;
  note_usage();
  if (!follows_others_) return;
  if (all_) {
    const Nanos busy = machine_cpu_time();
    queue_.count(fact::kMachineCpuTime, std::max<Nanos>(busy - std::exchange(machine_cpu_time_, busy), 0));
  }
  std::map<std::string, Nanos> left = unsampled_by_name_;
  queue_.note([&](Facts& facts) {
    facts.erase(fact::kUnsampledProcesses);
    for (size_t i = 0; i < kMostListed && !left.empty(); ++i) {
      const auto most = std::ranges::max_element(left, {}, [](const auto& each) { return each.second; });
      facts.include(fact::kUnsampledProcesses, fmt::format("{} {}", most->second, most->first));
      left.erase(most);
    }
  });
}

void ProcessSet::note_unfollowed_children() {
  if (follows_others_) return;
  const int pid = chosen_->pid();
  // The first counts the children that it has waited for, and the second lists those that are still there.
  if (process_stat(pid).value_or(TaskStat()).children_faults > children_faults_before_ ||
      !thread_file(pid, "children").empty()) {
    queue_.set(fact::kUnfollowedChildren);
  }
}

void ProcessSet::restart_clock() {
  for (auto& [pid, member] : members_) {
    if (member.process) member.process->restart_clock();
    if (follows_others_) member.cpu_time = read_process_clock(member.clock).value_or(0);
  }
  if (all_) machine_cpu_time_ = machine_cpu_time();
  usage_.restart();
  note_usage();
}

void ProcessSet::flush(const Tick& tick) {
  for (const auto& [pid, member] : members_) {
    if (member.process) member.process->flush(tick);
  }
  note_unfollowed_children();
}

}  // namespace pmp
