#include "capture/agent/report_decoder.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace pmp::agent {
namespace {

constexpr size_t kLongestPath = 4096;
constexpr size_t kLongestName = 64;
/// No run lasts a year, and sums of such times can't overflow.
constexpr Nanos kLongestTime = Nanos{366} * 24 * 3600 * kSecond;

void require(bool holds, std::string_view otherwise) {
  if (!holds) fail<FormatError>("{}", otherwise);
}

uint64_t read_change(ByteCursor& in, uint64_t before) { return offset_by(before, in.signed_varint()); }

Nanos as_time(uint64_t number) {
  require(number <= kLongestTime, "a time is negative, or over a year");
  return static_cast<Nanos>(number);
}

int as_id(uint64_t number) {
  require(number <= INT32_MAX, "an id is too large");
  return static_cast<int>(number);
}

std::string read_text(ByteCursor& in, size_t longest) {
  const ByteView text = in.sized();
  require(text.size() <= longest, "a name is too long");
  return std::string(text);
}

std::string read_path(ByteCursor& in) {
  std::string path = read_text(in, kLongestPath);
  require(!climbs_up(path), "a path has '..' in it");
  return path;
}

Range range_of(uint64_t start, uint64_t size) {
  require(start + size >= start, "a range of memory wraps around");
  return {start, start + size};
}

void read_registers(ByteCursor& in, Registers& registers) {
  registers.known ^= in.varint();
  const RegisterSet changed = in.varint();
  for (Reg reg = 0; reg < kRegisterCount; ++reg) {
    if ((changed & bit(reg)) != 0) registers.value[reg] = read_change(in, registers.value[reg]);
  }
  registers.pc = read_change(in, registers.pc);
}

}  // namespace

void ReportDecoder::feed(ByteView bytes) {
  // The agent forgets once it is over its limit, so a map and a snapshot can come on top of that.
  constexpr size_t kLargestKept = kLargestHistory + (64 << 20);
  messages_.feed(bytes);
  while (const auto message = messages_.next()) {
    read_message(ByteCursor(*message));
    require(history_.cost + bytes_of_files_ <= kLargestKept, "its threads, maps and files take over 64 MiB");
  }
}

void ReportDecoder::read_message(ByteCursor in) {
  const auto tag = static_cast<ReportTag>(in.u8());
  if (!std::exchange(greeted_, true)) {
    return require(tag == ReportTag::hello && in.varint() == kProtocolVersion, "it is of another version than pmp");
  }
  switch (tag) {
    case ReportTag::fact: return read_fact(in);
    case ReportTag::file: return read_file(in);
    case ReportTag::map: return read_map(in);
    case ReportTag::thread: return read_thread(in);
    case ReportTag::snapshot: return read_snapshot(in);
    case ReportTag::hold: return read_hold(in);
    case ReportTag::usage: return read_usage(in);
    case ReportTag::process:
      return queue_.put(
          ProcessInfo{as_id(in.varint()), read_text(in, kLongestName), read_text(in, ProcessInfo::kLongestArguments)});
    case ReportTag::forget: history_ = {}; return;
    case ReportTag::opened:
      opened_ = true;
      arch_ = arch_named(in.sized());
      executable_ = file_numbered(in.varint());
      return;
    case ReportTag::status:
      status_ = static_cast<AgentStatus>(in.u8());
      return require(status_ <= AgentStatus::finished, "its status is unknown");
    case ReportTag::hello: break;
  }
  require(false, "a message is of an unknown kind");
}

void ReportDecoder::read_fact(ByteCursor& in) {
  const auto fact = Facts::declared(in.sized());
  const std::string value = read_text(in, kLongestFact);
  require(fact.has_value(), "a fact is unknown");
  // To the agent, the target is local.
  if (fact->key == fact::kKind.key) return;
  const Facts before = facts_;
  facts_.store(fact->key, value);
  if (fact->key == fact::kDuration.key || fact->key == fact::kTicks.key)
    return cover(facts_.count(fact::kTicks), as_time(facts_.number(fact::kDuration)));
  queue_.note([&](Facts& run) { run.update(*fact, facts_, before); });
}

/// Makes the run at least as long as this agent's part of it. The link may fail between a snapshot and the next facts.
void ReportDecoder::cover(uint64_t ticks, Nanos time) {
  const int64_t count = as_time(ticks) + static_cast<int64_t>(origin_.tick);
  queue_.note([&](Facts& run) {
    run.set(fact::kTicks, std::max(run.number(fact::kTicks), count));
    run.set(fact::kDuration, std::max(run.number(fact::kDuration), origin_.time + time));
  });
}

void ReportDecoder::read_file(ByteCursor& in) {
  require(files_.size() < kMostFiles, "it lists too many files of code");
  auto file = std::make_shared<CodeFile>();
  file->path = read_path(in);
  file->executable = in.varint() != 0;
  if (const int64_t fd = in.signed_varint(); fd >= 0) file->open_as = fmt::format("/proc/{}/fd/{}", pid_, fd);
  const uint64_t size = in.varint();
  require(size <= CodeFile::kLargestVdso, "the head of a file is too large");
  file->head.resize(size);
  apply_delta(in, file->head);
  if (file->is_vdso()) file->content = Fd::in_memory(file->head);
  bytes_of_files_ += file->path.size() + size;
  files_.push_back(std::move(file));
}

std::shared_ptr<const CodeFile> ReportDecoder::file_numbered(uint64_t number) const {
  require(number <= files_.size(), "a file is unknown");
  return number == 0 ? nullptr : files_[number - 1];
}

Mapping ReportDecoder::read_mapping(ByteCursor& in) const {
  Mapping mapping;
  const uint64_t start = in.varint();
  mapping.range = range_of(start, in.varint());
  mapping.offset = in.varint();
  mapping.inode = in.varint();
  const uint64_t flags = in.varint();
  mapping.executable = (flags & kMappingExecutable) != 0;
  mapping.deleted = (flags & kMappingDeleted) != 0;
  mapping.path = read_path(in);
  mapping.file = file_numbered(in.varint());
  return mapping;
}

void ReportDecoder::read_map(ByteCursor& in) {
  constexpr size_t kMostMappings = 1 << 18;
  auto map = std::make_shared<MemoryMap>();
  map->pid = as_id(in.varint());
  const Arch* arch = arch_named(in.sized());
  require(arch != nullptr, "a CPU is unknown");
  const std::shared_ptr<const MemoryMap>& before = history_.processes[map->pid].map;
  for (size_t taken = 0; !in.done();) {
    const uint64_t step = in.varint();
    require(step <= (before ? before->mappings.size() - taken : 0), "a mapping is unknown");
    Mapping mapping = step == 0 ? read_mapping(in) : before->mappings[(taken += step) - 1];
    const bool in_order = map->mappings.empty() || map->mappings.back().range.end <= mapping.range.start;
    require(in_order && !mapping.range.empty(), "mappings overlap");
    require(map->mappings.size() < kMostMappings, "a process has too many mappings");
    map->mappings.push_back(std::move(mapping));
  }
  const int pid = map->pid;
  history_.set_map(pid, arch, std::move(map));
}

void ReportDecoder::read_thread(ByteCursor& in) {
  history_.current_tid = as_id(read_change(in, history_.current_tid));
  History::Thread& thread = history_.thread(history_.current_tid);
  if (in.done()) return;
  thread.pid = as_id(in.varint());
  thread.name = read_text(in, kLongestName);
}

void ReportDecoder::read_snapshot(ByteCursor& in) {
  History::Thread& thread = history_.thread(history_.current_tid);
  Tick& tick = history_.tick;
  const uint64_t flags = in.varint();
  tick.index = as_time(read_change(in, tick.index));
  tick.time = as_time(read_change(in, tick.time));
  tick.span = as_time(read_change(in, tick.span));
  Snapshot snapshot{.pid = thread.pid,
                    .tid = history_.current_tid,
                    .thread_name = thread.name,
                    .tick = {origin_.tick + tick.index, origin_.time + tick.time, tick.span},
                    .weight = as_time(read_change(in, tick.span)),
                    .hold = as_time(in.varint()),
                    .running = (flags & kSnapshotRunning) != 0,
                    .reused = (flags & kSnapshotReused) != 0,
                    .from_other_cpu = (flags & kSnapshotFromOtherCpu) != 0};
  if ((flags & kSnapshotInferred) != 0) snapshot.inferred = printable(in.sized());
  snapshot.waiting_for_cpu = (flags & kSnapshotWaitingForCpu) != 0;
  if ((flags & kSnapshotInCall) != 0) snapshot.call = read_text(in, kLongestName);
  if ((flags & kSnapshotWithLock) != 0) {
    snapshot.lock =
        LockWait{in.varint(), static_cast<uint32_t>(in.varint()), in.varint() != 0, read_text(in, LockWait::kBytes)};
  }
  if (!snapshot.reused && (flags & kSnapshotWithoutStack) == 0) {
    thread.registers.thumb = (flags & kSnapshotThumb) != 0;
    read_stacks(in, thread, snapshot);
  }
  cover(tick.index + 1, tick.time);
  queue_.put(std::move(snapshot));
}

void ReportDecoder::read_stacks(ByteCursor& in, History::Thread& thread, Snapshot& snapshot) {
  // A copy may begin in the red zone, below the stack pointer.
  constexpr uint64_t kLargestCopy = kMaxStackCopy + 4096;
  const auto process = history_.processes.find(thread.pid);
  require(process != history_.processes.end() && process->second.map, "a snapshot comes before its memory map");
  snapshot.arch = process->second.arch;
  snapshot.map = process->second.map;
  read_registers(in, thread.registers);
  snapshot.registers = thread.registers;
  for (size_t i = 0; i < kMostStacks && !in.done(); ++i) {
    const Address start = read_change(in, snapshot.registers.value[snapshot.arch->sp]);
    const Range range = range_of(start, in.varint());
    require(range.size() <= kLargestCopy, "a stack is too large");
    MemoryCopy& copy = snapshot.memory.emplace_back(MemoryCopy{start, thread.stacks[i].baseline(range)});
    apply_delta(in, copy.bytes);
    history_.learn(thread, i, copy);
  }
  sampled_threads_.push_back(snapshot.tid);
}

void ReportDecoder::read_hold(ByteCursor& in) {
  const History::Thread& thread = history_.thread(history_.current_tid);
  const uint64_t cause = in.varint();
  require(cause <= static_cast<uint64_t>(StopCause::signal), "the cause of a stop is unknown");
  const Nanos length = as_time(in.varint());
  history_.tick.time = as_time(read_change(in, history_.tick.time));
  queue_.put(Hold{static_cast<StopCause>(cause), history_.current_tid, length, origin_.time + history_.tick.time,
                  thread.name, thread.pid});
}

void ReportDecoder::read_usage(ByteCursor& in) {
  const History::Thread& thread = history_.thread(history_.current_tid);
  const auto time = [&] { return std::min(as_time(in.varint()), kLongestTime / kMicrosecond) * kMicrosecond; };
  queue_.put(ThreadUsage{thread.pid, history_.current_tid, thread.name, {time(), time(), time()}});
}

std::vector<int> ReportDecoder::take_sampled_threads() {
  std::sort(sampled_threads_.begin(), sampled_threads_.end());
  sampled_threads_.erase(std::unique(sampled_threads_.begin(), sampled_threads_.end()), sampled_threads_.end());
  return std::exchange(sampled_threads_, {});
}

}  // namespace pmp::agent
