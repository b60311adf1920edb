#include "linux/syscall_harm.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace pmp {
namespace {

bool among(const std::vector<uint32_t>& numbers, uint64_t number) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

}  // namespace

Registers registers_of(const Arch& arch, const Sleep& sleep) {
  Registers registers;
  registers.set(arch.sp, sleep.sp);
  registers.pc = sleep.pc;
  // The mode is not shown. The unwinder corrects this guess by the instruction before the pc.
  registers.thumb = arch.mode_bit != 0;
  return registers;
}

bool is_read(const Arch& arch, const Sleep& sleep) { return sleep.syscall == arch.syscalls.read; }

bool is_write(const Arch& arch, const Sleep& sleep) {
  const auto number = static_cast<uint64_t>(sleep.syscall);
  return among(arch.syscalls.writing, number) || among(arch.syscalls.gathering, number);
}

bool sleep_survives_stop(const Arch& arch, const Sleep& sleep, std::string_view file) {
  // A terminal's or a driver's read may keep a timeout of its own, which would start again.
  if (is_read(arch, sleep))
    return file.starts_with("pipe:") || file == "anon_inode:[eventfd]" || file == "anon_inode:[timerfd]";
  return among(arch.syscalls.restarting, static_cast<uint64_t>(sleep.syscall));
}

StoppedCall::StoppedCall(const RegisterLayout& layout, Bytes& block)
    : layout_(layout),
      arch_(layout.arch()),
      block_(block),
      result_(arch_.to_signed(layout.read(block, arch_.syscall_result).value_or(0))) {
  // x86 has the number in orig_rax, and -1 there after an interrupt. ARM has -1 in orig_r0 then.
  const auto entry = layout.read(block, RegisterLayout::kSyscallEntry);
  if (entry && arch_.to_signed(*entry) == -1) return;
  number_ = arch_.reissue == Reissue::restart_code ? entry : layout.read(block, arch_.syscall_number);
}

bool StoppedCall::interrupted() const {
  return number_ && result_ == -EINTR && among(arch_.syscalls.reissuable, *number_);
}

bool StoppedCall::waiting() const { return interrupted() || (number_ && among(arch_.syscalls.restarting, *number_)); }

bool StoppedCall::wrote_partly() const {
  return number_ && among(arch_.syscalls.writing, *number_) && result_ > 0 &&
         static_cast<uint64_t>(result_) < layout_.read(block_, arch_.syscall_arguments[2]).value_or(0);
}

bool StoppedCall::gathered() const { return number_ && among(arch_.syscalls.gathering, *number_) && result_ > 0; }

bool StoppedCall::gathered_partly(const std::function<Bytes(Range)>& read) const {
  constexpr uint64_t kLongestVector = 1024;
  if (!gathered()) return false;
  const uint64_t word = arch_.word_size;
  const auto words = [&](Address start, uint64_t count) {
    Bytes bytes = read({start, start + count * word});
    bytes.resize(count * word);
    std::vector<uint64_t> values;
    for (size_t at = 0; at < bytes.size(); at += word) values.push_back(arch_.load(ByteView(bytes).substr(at, word)));
    return values;
  };
  Address vector = layout_.read(block_, arch_.syscall_arguments[1]).value_or(0);
  uint64_t count = layout_.read(block_, arch_.syscall_arguments[2]).value_or(0);
  if (*number_ != arch_.syscalls.gathering[0]) {
    const std::vector<uint64_t> message = words(vector, 4);
    vector = message[2];
    count = message[3];
  }
  const std::vector<uint64_t> parts = words(vector, 2 * std::min(count, kLongestVector));
  uint64_t total = 0;
  for (size_t i = 1; i < parts.size(); i += 2) total += parts[i];
  return static_cast<uint64_t>(result_) < total;
}

std::optional<uint64_t> StoppedCall::descriptor() const {
  const Reg first = arch_.syscall_arguments[0];
  return layout_.read(block_, first == arch_.syscall_result ? RegisterLayout::kSyscallEntry : first);
}

bool StoppedCall::reissue(std::string_view syscall_file, std::string_view status_file) {
  if (arch_.reissue == Reissue::restart_code) {
    // ERESTARTNOHAND: the kernel restarts the call, or makes it EINTR again if a handler is about to run.
    constexpr int64_t kRestartUnlessHandled = -514;
    layout_.write(block_, arch_.syscall_result, static_cast<uint64_t>(kRestartUnlessHandled));
    return true;
  }
  if (arch_.reissue != Reissue::rewind) return false;
  // An EINTR that a real signal caused is the program's to see: that signal is then pending, or its handler has
  // just returned, and the last call was sigreturn.
  const auto call = Sleep::parse(syscall_file);
  const auto registers = layout_.decode(block_);
  const uint64_t blocked = parse_integer(proc_field(status_file, "SigBlk"), 16).value_or(0);
  if (!call || !registers || static_cast<uint64_t>(call->syscall) != number_ || call->pc != registers->pc ||
      arch_.to_signed(call->arguments[0]) == -1 || status_file.empty() ||
      (pending_signals(status_file) & ~blocked) != 0) {
    return false;
  }
  layout_.write(block_, RegisterLayout::kPc, registers->pc - (registers->thumb ? 2 : 4));
  layout_.write(block_, arch_.syscall_arguments[0], call->arguments[0]);
  return true;
}

}  // namespace pmp
