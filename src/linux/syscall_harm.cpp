#include "linux/syscall_harm.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace pmp {
namespace {

bool goes_on_unseen(StopEffect effect) {
  return effect == StopEffect::restart || effect == StopEffect::restart_syscall;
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

bool is_read(const Arch& arch, const Sleep& sleep) { return syscall_of(arch, sleep).reads(); }

bool is_write(const Arch& arch, const Sleep& sleep) { return syscall_of(arch, sleep).writes(); }

bool sleep_survives_stop(const Arch& arch, const Sleep& sleep, std::string_view file, std::string_view wait_channel) {
  // A call that should not sleep at all, and does, is in the hands of a driver or a file system.
  return goes_on_unseen(syscall_of(arch, sleep, wait_channel).effect_with(sleep.arguments, file_kind_of_link(file)));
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
  if (number_) call_ = syscall_numbered(arch_, static_cast<int64_t>(*number_), descriptor().value_or(0));
}

bool StoppedCall::interrupted() const {
  return result_ == -EINTR && (call_.effect == StopEffect::eintr || call_.effect == StopEffect::short_count);
}

bool StoppedCall::waiting() const { return interrupted() || goes_on_unseen(call_.effect); }

bool StoppedCall::wrote_partly() const {
  return (call_.form == Syscall::Form::write || call_.form == Syscall::Form::send) && result_ > 0 &&
         static_cast<uint64_t>(result_) < layout_.read(block_, arch_.syscall_arguments[2]).value_or(0);
}

bool StoppedCall::gathered() const {
  return (call_.form == Syscall::Form::writev || call_.form == Syscall::Form::sendmsg) && result_ > 0;
}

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
  if (call_.form == Syscall::Form::sendmsg) {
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
