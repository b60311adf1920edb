#include "capture/local/local_memory.h"

#include <fmt/format.h>

#include "base/text.h"
#include "ptrace/memory.h"

namespace pmp {
namespace {

/// A file's content as it is mapped. For a deleted library that we may not open, this has the code and its tables.
Fd rebuild_from_memory(int tid, const MemoryMap& map, const Mapping& code) {
  constexpr uint64_t kLargest = 256 << 20;
  Bytes content;
  for (const Mapping& mapping : map.mappings) {
    if (mapping.inode != code.inode || mapping.path != code.path || mapping.offset + mapping.range.size() > kLargest)
      continue;
    const Bytes part = read_memory(tid, mapping.range);
    if (content.size() < mapping.offset + part.size()) content.resize(mapping.offset + part.size());
    content.replace(mapping.offset, part.size(), part);
  }
  return Fd::in_memory(content);
}

}  // namespace

std::shared_ptr<const CodeFile> LocalMemory::open_file(int tid, const MemoryMap& map, const Mapping& mapping,
                                                       const std::string& executable) const {
  auto file = std::make_shared<CodeFile>(CodeFile::of(mapping, executable));
  file->head = read_memory(tid, map.head_of(mapping));
  if (mapping.is_vdso()) {
    file->content = Fd::in_memory(file->head);
    return file;
  }
  const bool shares_root = read_link(fmt::format("/proc/{}/ns/mnt", tid)) == read_link("/proc/self/ns/mnt");
  if (!shares_root) file->root = fmt::format("/proc/{}/root", tid);
  file->content = Fd::open(
      file->executable ? fmt::format("/proc/{}/exe", tid)
                       : fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.range.start, mapping.range.end));
  if (!file->content && !mapping.deleted) file->content = Fd::open(file->root + mapping.path);
  if (!file->content && file->head.starts_with("\177ELF")) file->content = rebuild_from_memory(tid, map, mapping);
  return file;
}

void LocalMemory::refresh_if_stale(int tid) {
  if (stale_ && now() >= not_before_) refresh(tid);
}

void LocalMemory::refresh(int tid) {
  constexpr Nanos kRestPerWork = 50;
  const Nanos start = now();
  Bytes text = read_file(fmt::format("/proc/{}/maps", tid)).value_or("");
  not_before_ = now() + std::min((now() - start) * kRestPerWork, 200 * kMillisecond);
  stale_ = false;
  if (text.empty() || text == text_) return;
  text_ = std::move(text);

  auto map = std::make_shared<MemoryMap>(MemoryMap::parse(text_));
  map->pid = pid_;
  if (map_) map->inherit_files(*map_);
  const std::string executable = read_link(fmt::format("/proc/{}/exe", tid));
  for (Mapping& mapping : map->mappings) {
    if (mapping.has_code_file() && !mapping.file) mapping.file = open_file(tid, *map, mapping, executable);
    if (mapping.file && mapping.file->executable) executable_ = mapping.file;
  }
  if (map_) {
    map->perf_map = map_->perf_map;
  } else {
    // In a container the process names the file after the id that it sees.
    const Bytes status = read_file(fmt::format("/proc/{}/status", pid_)).value_or("");
    const std::vector<std::string_view> ids = split(proc_field(status, "NSpid"), '\t');
    map->perf_map = fmt::format("{}/tmp/perf-{}.map", executable_ ? executable_->root : "",
                                ids.empty() ? std::to_string(pid_) : std::string(ids.back()));
  }
  map_ = std::move(map);
}

}  // namespace pmp
