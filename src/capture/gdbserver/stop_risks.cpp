#include "capture/gdbserver/stop_risks.h"

#include <utility>

#include "capture/target.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

constexpr uint64_t kCodePage = 4096;

}  // namespace

void StopRisks::judge_sleep(RemoteThread& thread) {
  const char state = thread.watch.stat().state;
  // A thread that gdbserver holds, or that waits for a page, is in no call. Without the file, we can't tell.
  const bool in_call = thread.sleep ? thread.sleep->syscall >= 0 : thread.syscall_fd == HostFiles::kNone;
  thread.in_unsafe_sleep = (state == 'S' || state == 'D') && in_call;
  bool certain = state == 'S';  // A stop has to wait for a D sleep, and does not break it.
  Syscall call;
  if (thread.in_unsafe_sleep && thread.sleep) {
    const auto channel = hides_its_call(arch(), *thread.sleep) ? wait_channel(thread) : "";
    const auto file = is_read(arch(), *thread.sleep) ? file_being_read(thread) : "";
    certain &= channel && file;
    call = syscall_of(arch(), *thread.sleep, channel.value_or(""));
    thread.in_unsafe_sleep = !sleep_survives_stop(arch(), *thread.sleep, file.value_or(""), channel.value_or(""));
  }
  if (state == 'S' || state == 'D') thread.watch.note_sleep(thread.sleep, call.name);
  thread.safe_in_a_row = thread.in_unsafe_sleep || state == 'D' ? 0 : thread.safe_in_a_row + 1;
  if (!thread.in_unsafe_sleep || !certain) return;
  thread.has_slept_unsafely = true;
  thread.unsafe_call = call;
  if (!thread.sleep) return;
  unsafe_sites_.insert(thread.sleep->pc);
  thread.blocks_in_writes |= call.writes();
  thread.first_arguments.add(*thread.sleep);
}

std::optional<std::string> StopRisks::file_being_read(const RemoteThread& thread) {
  const uint64_t fd = thread.sleep.value_or(Sleep()).arguments[0];
  const auto [entry, fresh] = descriptors_.try_emplace(fd);
  if (!entry->second.empty()) return entry->second;
  if (fresh) {
    files_.read_link(fmt::format("/proc/{}/fd/{}", thread.watch.tid(), fd),
                     [this, fd](const std::optional<Bytes>& link) { descriptors_[fd] = link.value_or("?"); });
  }
  return std::nullopt;
}

std::optional<std::string> StopRisks::wait_channel(const RemoteThread& thread) {
  constexpr size_t kMostSites = 4096;
  constexpr size_t kLongestLine = 256;
  const auto known = wait_channels_.find(site_of(thread.sleep.value_or(Sleep())));
  if (known != wait_channels_.end()) return known->second;
  if (wait_channels_.size() >= kMostSites) wait_channels_.clear();
  files_.open(fmt::format("/proc/{}/wchan", thread.watch.tid()), [this, syscall_fd = thread.syscall_fd](int fd) {
    // The channel belongs to a sleep if that is the same before and after it is read.
    const auto texts = std::make_shared<std::vector<Bytes>>();
    const auto collect = [texts](const std::optional<Bytes>& text) { texts->push_back(text.value_or("")); };
    files_.read(syscall_fd, 0, kLongestLine, collect);
    files_.read(fd, 0, kLongestLine, collect);
    files_.read(syscall_fd, 0, kLongestLine, [this, texts, has_file = fd != HostFiles::kNone](const auto& after) {
      const auto sleep = Sleep::parse(after.value_or(""));
      if (sleep && !has_file) wait_channels_[site_of(*sleep)] = "";
      if (sleep && has_file && after == texts->front()) wait_channels_[site_of(*sleep)] = texts->back();
    });
    files_.close(fd);
  });
  return std::nullopt;
}

void StopRisks::note_sleep_before_stop(const Sleep& sleep) {
  if (sleep.syscall >= 0 && !is_read(arch(), sleep) && !sleep_survives_stop(arch(), sleep, ""))
    unsafe_sites_.insert(sleep.pc);
}

void StopRisks::count_harm(StoppedThread stop) {
  const StoppedCall call(description_.layout, stop.block);
  if (call.interrupted()) return report(stop, Harm::Effect::eintr);
  const bool may_transfer =
      call.syscall().effect == StopEffect::short_count || may_have_lost_call_number(description_.layout, stop.block);
  if (call.failed_with_eintr() || (may_transfer && call.result() > 0)) unchecked_.push_back(std::move(stop));
}

void StopRisks::check_calls() {
  for (StoppedThread& stop : std::exchange(unchecked_, {})) {
    if (StoppedCall(description_.layout, stop.block).failed_with_eintr()) {
      if (check_.has_just_left_call(stop)) report(stop, Harm::Effect::eintr);
    } else if (check_.was_cut_short(stop)) {
      report(stop, Harm::Effect::short_count);
    }
  }
}

void StopRisks::report(StoppedThread& stop, Harm::Effect effect) {
  RemoteThread& thread = *stop.thread;
  const Syscall call = StoppedCall(description_.layout, stop.block).syscall();
  note_harm(queue_, {thread.watch.stat().name, std::string(call.name), effect});
  thread.has_slept_unsafely = true;
  thread.unsafe_call = call;
  if (effect == Harm::Effect::eintr) {
    unsafe_sites_.insert(pc_in(stop.block));
    thread.guard.note_eintr(now(), call.name.empty() ? "system call" : call.name);
  } else {
    thread.guard.note_short_count(now(), call.name);
  }
  thread.harmed_registers = description_.layout.decode(stop.block).value_or(Registers());
  thread.harmed_stack = std::move(stop.memory);
}

/// A sleeper that a stop has woken may have to wait long for a CPU, on which to go back to sleep.
void StopRisks::count_harm_at_ends(RemoteThread& thread) {
  if (thread.unjudged_stops == 0) return;
  const ThreadWatch& watch = thread.watch;
  const bool may_be_sleeper = thread.in_unsafe_sleep || (watch.stat().runnable() && !(watch.steady() && watch.busy()));
  if (may_be_sleeper && !thread.has_slept_unsafely) return;
  const uint64_t stops = std::exchange(thread.unjudged_stops, 0);
  if (may_be_sleeper)
    note_harm(queue_, {watch.stat().name, std::string(thread.unsafe_call.name), Harm::Effect::eintr_at_ends, stops});
}

void StopRisks::count_broken_sleep(const RemoteThread& thread) {
  note_harm(queue_, {thread.watch.stat().name, std::string(thread.unsafe_call.name),
                     thread.unsafe_call.writes() ? Harm::Effect::short_count : Harm::Effect::eintr});
}

void StopRisks::note_place(Bytes& block) {
  int64_t& stops = plain_stops_[pc_in(block) / kCodePage];
  stops = StoppedCall(description_.layout, block).possible() ? INT64_MIN : stops + 1;
}

bool StopRisks::is_plain_code(Address pc) const {
  constexpr int64_t kEnough = 8;
  const auto page = plain_stops_.find(pc / kCodePage);
  return page != plain_stops_.end() && page->second >= kEnough;
}

void StopRisks::forget_descriptors() {
  check_.forget_descriptors();
  std::erase_if(descriptors_,
                [](const auto& entry) { return !entry.second.empty() && !entry.second.starts_with("pipe:"); });
}

void StopRisks::forget_program() {
  check_.forget_program();
  unchecked_.clear();
  wait_channels_.clear();
  descriptors_.clear();
  unsafe_sites_.clear();
  plain_stops_.clear();
}

}  // namespace pmp
