#include "capture/gdbserver/stop_risks.h"

#include "linux/syscall_harm.h"

namespace pmp {
namespace {

constexpr uint64_t kCodePage = 4096;

}  // namespace

void StopRisks::judge_sleep(RemoteThread& thread) {
  const char state = thread.watch.stat().state;
  thread.in_unsafe_sleep = state == 'S' || state == 'D';
  // A thread that gdbserver holds, or that waits for a page, is in no call. Without the file, we can't tell.
  const bool in_call = thread.sleep ? thread.sleep->syscall >= 0 : thread.syscall_fd == HostFiles::kNone;
  bool certain = true;
  if (thread.in_unsafe_sleep && thread.sleep && is_read(arch(), *thread.sleep)) {
    const uint64_t fd = thread.sleep->arguments[0];
    const auto [entry, fresh] = descriptors_.try_emplace(fd);
    certain = !entry->second.empty();
    thread.in_unsafe_sleep = !sleep_survives_stop(arch(), *thread.sleep, entry->second);
    if (fresh) {
      files_.read_link(fmt::format("/proc/{}/fd/{}", thread.watch.tid(), fd),
                       [this, fd](const std::optional<Bytes>& link) { descriptors_[fd] = link.value_or("?"); });
    }
  } else if (thread.in_unsafe_sleep) {
    thread.in_unsafe_sleep = in_call && (!thread.sleep || !sleep_survives_stop(arch(), *thread.sleep, ""));
    certain = state == 'S';  // A stop has to wait for a D sleep, and does not break it.
  }
  thread.safe_in_a_row = thread.in_unsafe_sleep ? 0 : thread.safe_in_a_row + 1;
  if (!thread.in_unsafe_sleep || !certain) return;
  thread.has_slept_unsafely = true;
  if (!thread.sleep) return;
  unsafe_sites_.insert(thread.sleep->pc);
  thread.blocks_in_writes |= is_write(arch(), *thread.sleep);
}

void StopRisks::count_harm(RemoteThread& thread, Bytes& block) {
  const StoppedCall call(description_.layout, block);
  // A descriptor that does not block writes partly without our help.
  // How much a vector held can't be seen from here, so each such call counts.
  if ((call.wrote_partly() || call.gathered()) && thread.blocks_in_writes) queue_.count(fact::kShortWrites);
  if (!call.interrupted()) return;
  queue_.count(fact::kInterrupted);
  thread.has_slept_unsafely = true;
  unsafe_sites_.insert(pc_in(block));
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
  std::erase_if(descriptors_,
                [](const auto& entry) { return !entry.second.empty() && !entry.second.starts_with("pipe:"); });
}

void StopRisks::forget_program() {
  descriptors_.clear();
  unsafe_sites_.clear();
  plain_stops_.clear();
}

}  // namespace pmp
