#include "capture/agent/protocol/report_encoder.h"

#include "capture/agent/protocol/channel.h"

namespace pmp::agent {
namespace {

void put_change(Bytes& out, uint64_t value, uint64_t before) {
  put_signed_varint(out, static_cast<int64_t>(value - before));
}

void put_registers(Bytes& out, const Registers& registers, const Registers& before) {
  RegisterSet changed = 0;
  for (Reg reg = 0; reg < kRegisterCount; ++reg) changed |= registers.value[reg] != before.value[reg] ? bit(reg) : 0;
  put_varint(out, registers.known ^ before.known);
  put_varint(out, changed);
  for (Reg reg = 0; reg < kRegisterCount; ++reg) {
    if ((changed & bit(reg)) != 0) put_change(out, registers.value[reg], before.value[reg]);
  }
  put_change(out, registers.pc, before.pc);
}

bool is_same_mapping(const Mapping& a, const Mapping& b) {
  return a.range == b.range && a.offset == b.offset && a.inode == b.inode && a.executable == b.executable &&
         a.deleted == b.deleted && a.path == b.path && a.file == b.file;
}

}  // namespace

ReportEncoder::ReportEncoder(size_t head_size) : head_size_(head_size) {
  Bytes version;
  put_varint(version, kProtocolVersion);
  send(ReportTag::hello, version);
}

void ReportEncoder::send(ReportTag tag, ByteView content) {
  put_varint(stream_, 1 + content.size());
  stream_.append(1, static_cast<char>(tag)).append(content);
}

uint64_t ReportEncoder::number_of(const std::shared_ptr<const CodeFile>& file) {
  if (!file) return 0;
  const std::tuple key(file->path, file->executable, std::hash<Bytes>()(file->head));
  if (const auto known = files_.find(key); known != files_.end()) return known->second.first;
  if (files_.size() == kMostFiles) return 0;
  files_.try_emplace(key, files_.size() + 1, file);

  // The vDSO is no file that could be downloaded, so its head has all of it.
  const ByteView head = ByteView(file->head).substr(0, file->is_vdso() ? Bytes::npos : head_size_);
  Bytes out;
  put_sized(out, file->path);
  put_varint(out, file->executable ? 1 : 0);
  put_signed_varint(out, file->content.get());
  put_varint(out, head.size());
  put_delta(out, head, Bytes(head.size(), '\0'));
  send(ReportTag::file, out);
  return files_.size();
}

void ReportEncoder::send_map(const Snapshot& snapshot) {
  const auto& [arch, before] = history_.processes[snapshot.pid];
  if (before == snapshot.map && arch == snapshot.arch) return;
  Bytes out;
  put_varint(out, snapshot.pid);
  put_sized(out, snapshot.arch->name);
  // Each mapping is a new one, after a 0, or else one of the last map's, by the step from the last that was taken over.
  size_t taken = 0;
  for (const Mapping& mapping : snapshot.map->mappings) {
    const Mapping* old = before ? before->find(mapping.range.start) : nullptr;
    if (old != nullptr && is_same_mapping(*old, mapping)) {
      const auto position = static_cast<size_t>(old - before->mappings.data()) + 1;
      put_varint(out, position - std::exchange(taken, position));
      continue;
    }
    put_varint(out, 0);
    for (const uint64_t number : {mapping.range.start, mapping.range.size(), mapping.offset, mapping.inode})
      put_varint(out, number);
    put_varint(out, (mapping.executable ? kMappingExecutable : 0) | (mapping.deleted ? kMappingDeleted : 0));
    put_sized(out, mapping.path);
    put_varint(out, number_of(mapping.file));
  }
  send(ReportTag::map, out);
  history_.set_map(snapshot.pid, snapshot.arch, snapshot.map);
}

History::Thread& ReportEncoder::select_thread(int pid, int tid, const std::string& name) {
  if (history_.cost > kLargestHistory) {
    send(ReportTag::forget, "");
    history_ = {};
  }
  History::Thread& thread = history_.thread(tid);
  const bool described = thread.pid == pid && thread.name == name;
  if (described && history_.current_tid == tid) return thread;
  Bytes out;
  put_change(out, tid, std::exchange(history_.current_tid, tid));
  if (!described) {
    put_varint(out, thread.pid = pid);
    put_sized(out, thread.name = name);
  }
  send(ReportTag::thread, out);
  return thread;
}

void ReportEncoder::add(const Snapshot& snapshot) {
  History::Thread& thread = select_thread(snapshot.pid, snapshot.tid, snapshot.thread_name);
  const bool has_stack = !snapshot.reused && snapshot.arch != nullptr;
  if (has_stack) send_map(snapshot);
  const bool in_call = !snapshot.reused && !snapshot.call.empty();
  Bytes out;
  put_varint(out, (snapshot.running ? kSnapshotRunning : 0) | (snapshot.reused ? kSnapshotReused : 0) |
                      (snapshot.from_other_cpu ? kSnapshotFromOtherCpu : 0) |
                      (snapshot.registers.thumb ? kSnapshotThumb : 0) |
                      (snapshot.inferred.empty() ? 0 : kSnapshotInferred) | (has_stack ? 0 : kSnapshotWithoutStack) |
                      (snapshot.waiting_for_cpu ? kSnapshotWaitingForCpu : 0) | (in_call ? kSnapshotInCall : 0) |
                      (snapshot.lock ? kSnapshotWithLock : 0));
  const Tick before = std::exchange(history_.tick, snapshot.tick);
  put_change(out, snapshot.tick.index, before.index);
  put_change(out, snapshot.tick.time, before.time);
  put_change(out, snapshot.tick.span, before.span);
  put_change(out, snapshot.weight, snapshot.tick.span);
  put_varint(out, snapshot.hold);
  if (!snapshot.inferred.empty()) put_sized(out, snapshot.inferred);
  if (in_call) put_sized(out, snapshot.call);
  if (const auto& lock = snapshot.lock) {
    for (const uint64_t number : {lock->address, uint64_t{lock->expected}, uint64_t{lock->inherits_priority}})
      put_varint(out, number);
    put_sized(out, lock->words);
  }
  if (!has_stack) return send(ReportTag::snapshot, out);

  put_registers(out, snapshot.registers, thread.registers);
  thread.registers = snapshot.registers;
  for (size_t i = 0; i < std::min(snapshot.memory.size(), kMostStacks); ++i) {
    const MemoryCopy& copy = snapshot.memory[i];
    put_change(out, copy.start, snapshot.registers.value[snapshot.arch->sp]);
    put_varint(out, copy.bytes.size());
    put_delta(out, copy.bytes, thread.stacks[i].baseline(copy.range()));
    history_.learn(thread, i, copy);
  }
  send(ReportTag::snapshot, out);
}

void ReportEncoder::add(const Hold& hold) {
  select_thread(hold.pid, hold.tid, hold.thread_name);
  Bytes out;
  put_varint(out, static_cast<uint8_t>(hold.cause));
  put_varint(out, hold.length);
  put_change(out, hold.time, std::exchange(history_.tick.time, hold.time));
  send(ReportTag::hold, out);
}

void ReportEncoder::add(const ThreadUsage& thread) {
  select_thread(thread.pid, thread.tid, thread.thread_name);
  Bytes out;
  for (const Nanos time : {thread.usage.cpu, thread.usage.user, thread.usage.system})
    put_varint(out, time / kMicrosecond);
  send(ReportTag::usage, out);
}

void ReportEncoder::add(const ProcessInfo& process) {
  Bytes out;
  put_varint(out, process.pid);
  put_sized(out, process.name);
  put_sized(out, process.arguments);
  send(ReportTag::process, out);
}

void ReportEncoder::add(const Facts& facts) {
  for (const auto& [key, value] : facts.changes_since(facts_)) {
    Bytes out;
    put_sized(out, key);
    put_sized(out, std::string_view(value).substr(0, kLongestFact));
    send(ReportTag::fact, out);
  }
}

void ReportEncoder::add_opened(const Arch* arch, const std::shared_ptr<const CodeFile>& executable) {
  Bytes out;
  put_sized(out, arch == nullptr ? "" : arch->name);
  put_varint(out, number_of(executable));
  send(ReportTag::opened, out);
}

void ReportEncoder::add(AgentStatus status) { send(ReportTag::status, Bytes(1, static_cast<char>(status))); }

}  // namespace pmp::agent
