#include "capture/gdbserver/remote_memory.h"

#include <algorithm>

namespace pmp {

void RemoteMemory::note_state(const TaskStat& before, const TaskStat& after) {
  // One library can take the place of another of the same size, but not without page faults.
  stale_ |= after.page_faults != before.page_faults || after.virtual_size != before.virtual_size;
}

void RemoteMemory::refresh_if_due(int tid) {
  if (stale_ && (now() >= not_before_ || now() < watchful_until_)) refresh(tid);
}

void RemoteMemory::refresh(int tid) {
  if (std::exchange(reading_, true)) return;
  waiting_at_start_ = waiting_.size();
  stale_ = false;
  began_at_ = now();
  const auto executable = std::make_shared<std::string>();
  session_.files().read_link(fmt::format("/proc/{}/exe", tid),
                             [executable](const std::optional<Bytes>& path) { *executable = path.value_or(""); });
  session_.files().read_whole(fmt::format("/proc/{}/maps", tid),
                              [this, tid, executable](const std::optional<Bytes>& text) {
                                const auto map = std::make_shared<MemoryMap>(MemoryMap::parse(text.value_or("")));
                                if (map->mappings.empty()) return finish_reading(waiting_at_start_);
                                map->pid = session_.pid();
                                map->inherit_files(*map_);
                                open_files(tid, map, *executable);
                              });
}

void RemoteMemory::open_files(int tid, const std::shared_ptr<MemoryMap>& map, const std::string& executable) {
  constexpr size_t kMostFiles = 8192;
  session_.select(tid);
  std::string program = executable;
  size_t files = 0;
  for (Mapping& mapping : map->mappings) {
    if (!mapping.has_code_file()) continue;
    if (program.empty()) program = mapping.path;  // lldb-server reads no links.
    if (climbs_up(mapping.path)) {
      fail<LinkError>("the stub names a file with '..' in its path, which pmp does not follow");
    }
    if (++files > kMostFiles) fail<LinkError>("the stub lists over 8,192 files of code");
    if (mapping.file) continue;
    const auto file = std::make_shared<CodeFile>(CodeFile::of(mapping, program));
    if (mapping.deleted)
      file->open_as = fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.range.start, mapping.range.end);
    mapping.file = file;
    Range start = map->head_of(mapping);
    if (session_.link().in_lockstep() && !mapping.is_vdso())
      start.end = std::min(start.end, start.start + CodeFile::kShortHeadSize);
    session_.read_memory(start, [file, vdso = mapping.is_vdso()](MemoryCopy head) {
      file->head = std::move(head.bytes);
      if (vdso) file->content = Fd::in_memory(file->head);
    });
  }
  // Replies come in order, so this one marks the end of the reads.
  session_.select(tid, [this, map](const Reply& /*any*/) {
    for (const Mapping& mapping : map->mappings) {
      if (mapping.file && mapping.file->executable) executable_ = mapping.file;
    }
    // What was sampled in code that has gone since belongs to the old map.
    for (Snapshot& snapshot : waiting_) {
      const Mapping* now_there = map->find(snapshot.registers.pc);
      if (now_there == nullptr || !now_there->executable) snapshot.map = map_;
    }
    // While libraries take turns at one address, a map that is read late names the wrong one.
    constexpr Nanos kWatchfulFor = 2 * kSecond;
    const auto is_swapped = [this](const Mapping& mapping) {
      const Mapping* before = mapping.file ? map_->find(mapping.range.start) : nullptr;
      return before != nullptr && before->file && before->file != mapping.file;
    };
    if (std::ranges::any_of(map->mappings, is_swapped)) watchful_until_ = now() + kWatchfulFor;
    map_ = map;
    finish_reading(stale_ ? waiting_at_start_ : waiting_.size());
  });
}

void RemoteMemory::finish_reading(size_t covered) {
  reading_ = false;
  constexpr Nanos kRestPerWork = 10;
  not_before_ = now() + std::min(kRestPerWork * (now() - began_at_), 500 * kMillisecond);
  covered = std::min(covered, waiting_.size());
  for (size_t i = 0; i < covered; ++i) {
    if (!waiting_[i].map) waiting_[i].map = map_;
    queue_.put(std::move(waiting_[i]));
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(covered));
}

void RemoteMemory::release_waiting() { finish_reading(waiting_.size()); }

void RemoteMemory::submit(Snapshot snapshot) {
  const Mapping* code = map_->find(snapshot.registers.pc);
  stale_ |= !snapshot.reused && !reading_ && (code == nullptr || !code->executable);
  if (stale_ || reading_ || !waiting_.empty()) return waiting_.push_back(std::move(snapshot));
  snapshot.map = map_;
  queue_.put(std::move(snapshot));
}

}  // namespace pmp
