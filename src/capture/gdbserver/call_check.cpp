#include "capture/gdbserver/call_check.h"

#include "base/text.h"
#include "linux/syscall_harm.h"

namespace pmp {
namespace {

const MemoryCopy* copy_with(const StoppedThread& stop, Range range) {
  for (const MemoryCopy& copy : stop.memory) {
    if (copy.range().contains(range.start) && range.end <= copy.range().end) return &copy;
  }
  return nullptr;
}

}  // namespace

bool CallCheck::was_cut_short(StoppedThread& stop) {
  const auto read_memory = [&](Range range) { return read(stop, range); };
  if (may_have_lost_call_number(description_.layout, stop.block) && has_just_left_call(stop))
    recover_call_number(description_.layout, stop.block, read_memory);
  const StoppedCall call(description_.layout, stop.block);
  if (call.syscall().effect != StopEffect::short_count) return false;
  // What an io_uring had completed at the stop can't be seen afterwards.
  if (call.syscall().form == Syscall::Form::io_uring_enter) return false;
  const SyscallArguments arguments = call.arguments(read_memory);
  std::optional<uint64_t> first = call.has_arguments_in_memory() ? arguments[0] : call.descriptor();
  if (!first) first = stop.first_argument;
  // A descriptor that does not block takes a part with no stop at all.
  if (!first && call.syscall().writes() && !stop.thread->blocks_in_writes) return false;
  const CallContext context{
      read_memory, [&](uint64_t descriptor) { return describe(stop.thread->watch.tid(), descriptor, call.syscall()); },
      [&] { return first; }, nullptr, [&](Range range) { return copy_with(stop, range) != nullptr; }};
  return find_short_count(description_.layout.arch(), call.syscall(), arguments, call.result(), context) &&
         has_just_left_call(stop);
}

bool CallCheck::has_just_left_call(const StoppedThread& stop) {
  constexpr size_t kMostRemembered = 4096;
  const Arch& arch = description_.layout.arch();
  // The registers alone don't tell a result from the number of a call that is about to be restarted. On ARM they don't
  // tell it from a value in the program's own code either.
  const Registers registers = description_.layout.decode(stop.block).value_or(Registers());
  if (follows_call_.size() == kMostRemembered) follows_call_.clear();
  if (!follows_call_.contains(registers.pc)) {
    const std::string_view instruction = call_instruction(arch, registers);
    follows_call_[registers.pc] = read(stop, {registers.pc - instruction.size(), registers.pc}) == instruction;
  }
  return follows_call_[registers.pc];
}

void CallCheck::forget_program() {
  descriptors_.clear();
  follows_call_.clear();
}

Bytes CallCheck::read(const StoppedThread& stop, Range range) {
  // The stack may have changed since the stop.
  if (const MemoryCopy* copy = copy_with(stop, range))
    return copy->bytes.substr(range.start - copy->range().start, range.size());
  const auto bytes = std::make_shared<Bytes>();
  session_.select(stop.thread->watch.tid());
  session_.read_memory(range, [bytes](MemoryCopy copy) { *bytes = std::move(copy.bytes); });
  session_.link().wait_for_replies();
  return *bytes;
}

OpenFile CallCheck::describe(int tid, uint64_t descriptor, const Syscall& call) {
  constexpr uint64_t kAccessMode = 3;  // O_ACCMODE
  const uint64_t does_not_block = description_.layout.arch().syscalls.non_blocking_flag;
  const auto number = static_cast<uint32_t>(descriptor);
  const bool copies = call.name.starts_with("sendfile") || call.name == "copy_file_range";
  if (const auto known = descriptors_.find(number); known != descriptors_.end() && !copies) return known->second;

  const std::string path = fmt::format("/proc/{}/fd/{}", tid, number);
  const auto link = std::make_shared<Bytes>();
  session_.files().read_link(path, [link](const std::optional<Bytes>& text) { *link = text.value_or(""); });
  const Bytes info = session_.files().read_now(fmt::format("/proc/{}/fdinfo/{}", tid, number));
  // If it has been closed since, nothing speaks for a short count.
  const uint64_t flags = parse_integer(proc_field(info, "flags"), 8).value_or(does_not_block);
  OpenFile file{file_kind_of_link(*link), (flags & does_not_block) == 0};
  file.position = parse_integer(proc_field(info, "pos")).value_or(0);
  // To open a FIFO or a device would have effects. These calls read from no FIFO, so one would be open for writing.
  const bool is_file = link->starts_with('/') && (!link->starts_with("/dev/") || link->starts_with("/dev/shm/"));
  const bool is_no_fifo = (flags & kAccessMode) == 0 || file.position > 0 || link->starts_with("/memfd:");
  if (copies && is_file && is_no_fifo) {
    file.kind = FileKind::regular;
    file.size = size_of(path).value_or(0);
  }
  return descriptors_[number] = file;
}

std::optional<uint64_t> CallCheck::size_of(const std::string& path) {
  const auto size = std::make_shared<std::optional<uint64_t>>();
  HostFiles& files = session_.files();
  files.open(path, [&files, size](int fd) {
    if (fd == HostFiles::kNone) return;
    files.size_of(fd, [size](std::optional<uint64_t> found) { *size = found; });
    files.close(fd);
  });
  session_.link().wait_for_replies();
  return *size;
}

}  // namespace pmp
