#include "linux/syscall_harm.h"

#include <algorithm>
#include <cerrno>
#include <tuple>

#include "base/text.h"

namespace pmp {
namespace {

// Results that only the kernel and a tracer see, from linux/errno.h.
constexpr int64_t kRestartUsually = -512;
constexpr int64_t kRestartAlways = -513;
constexpr int64_t kRestartUnlessHandled = -514;  ///< It becomes EINTR if a signal handler is about to run.
constexpr int64_t kRestartThroughBlock = -516;

bool goes_on_unseen(StopEffect effect) {
  return effect == StopEffect::restart || effect == StopEffect::restart_syscall;
}

int64_t result_in(const RegisterLayout& layout, ByteView block) {
  const Arch& arch = layout.arch();
  const int64_t value = arch.to_signed(layout.read(block, arch.syscall_result).value_or(0));
  return layout.read(block, arch.syscalls.error_flag).value_or(0) != 0 ? -value : value;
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

std::string_view call_instruction(const Arch& arch, const Registers& registers) {
  return registers.thumb ? arch.syscalls.thumb_instruction : arch.syscalls.instruction;
}

bool may_have_lost_call_number(const RegisterLayout& layout, ByteView block) {
  const SyscallTable& table = layout.arch().syscalls;
  return table.number_of_successful_call != nullptr && layout.read(block, RegisterLayout::kSyscallEntry) == 0 &&
         layout.read(block, table.error_flag) == 0;
}

void recover_call_number(const RegisterLayout& layout, Bytes& block, const ReadMemory& read) {
  const auto registers = may_have_lost_call_number(layout, block) ? layout.decode(block) : std::nullopt;
  if (!registers) return;
  const auto number = layout.arch().syscalls.number_of_successful_call(layout.arch(), *registers, read);
  layout.write(block, RegisterLayout::kSyscallEntry, number.value_or(0));
}

StoppedCall::StoppedCall(const RegisterLayout& layout, Bytes& block)
    : layout_(layout), arch_(layout.arch()), block_(block), result_(result_in(layout, block)) {
  // x86 has the number in orig_rax, and -1 there after an interrupt. ARM has -1 in orig_r0 then, and MIPS 0.
  const auto entry = layout.read(block, RegisterLayout::kSyscallEntry);
  if (entry && (arch_.to_signed(*entry) == -1 || *entry < arch_.syscalls.first_number)) return;
  number_ = arch_.reissue == Reissue::restart_code ? entry : layout.read(block, arch_.syscall_number);
  if (number_) call_ = syscall_numbered(arch_, static_cast<int64_t>(*number_), descriptor().value_or(0));
}

bool StoppedCall::interrupted() const {
  return result_ == -EINTR && (call_.effect == StopEffect::eintr || call_.effect == StopEffect::short_count);
}

bool StoppedCall::was_woken_by_stop() const {
  return interrupted() || (result_ >= kRestartThroughBlock && result_ <= kRestartUsually);
}

bool StoppedCall::waiting() const { return interrupted() || goes_on_unseen(call_.effect); }

bool StoppedCall::wrote_partly() const {
  return (call_.form == Syscall::Form::write || call_.form == Syscall::Form::send) && result_ > 0 &&
         static_cast<uint64_t>(result_) < layout_.read(block_, arch_.syscall_arguments[2]).value_or(0);
}

bool StoppedCall::gathered() const {
  return (call_.form == Syscall::Form::writev || call_.form == Syscall::Form::sendmsg) && result_ > 0;
}

bool StoppedCall::has_arguments_in_memory() const {
  return number_ && syscall_numbered(arch_, static_cast<int64_t>(*number_)).form == Syscall::Form::socketcall;
}

SyscallArguments StoppedCall::arguments(const ReadMemory& read) const {
  SyscallArguments values{};
  size_t known = 0;
  for (const Reg reg : arch_.syscall_arguments) values[known++] = layout_.read(block_, reg).value_or(0);
  Address start = layout_.read(block_, arch_.sp).value_or(0);
  if (has_arguments_in_memory()) std::tie(start, known) = std::pair(values[1], 0);
  if (known == values.size()) return values;
  const size_t word = arch_.word_size;
  Bytes bytes = read({start, start + values.size() * word});
  bytes.resize(values.size() * word);
  for (size_t i = known; i < values.size(); ++i) values[i] = arch_.load(ByteView(bytes).substr(i * word, word));
  return values;
}

bool StoppedCall::failed_with_eintr() const {
  // sigreturn's result is that of the call which the signal interrupted.
  return number_ && result_ == -EINTR && !call_.name.ends_with("sigreturn");
}

std::optional<uint64_t> StoppedCall::descriptor() const {
  const Reg first = arch_.syscall_arguments[0];
  return layout_.read(block_, first == arch_.syscall_result ? RegisterLayout::kSyscallEntry : first);
}

bool StoppedCall::reissue(std::string_view syscall_file, std::string_view status_file) {
  if (arch_.reissue == Reissue::restart_code) return issue_again(0);
  if (arch_.reissue != Reissue::rewind) return false;
  // An EINTR that a real signal caused is the program's to see: that signal is then pending, or its handler has
  // just returned, and the last call was sigreturn.
  const auto call = Sleep::parse(syscall_file);
  const auto registers = layout_.decode(block_);
  const uint64_t blocked = signal_set(status_file, "SigBlk");
  if (!call || !registers || static_cast<uint64_t>(call->syscall) != number_ || call->pc != registers->pc ||
      arch_.to_signed(call->arguments[0]) == -1 || status_file.empty() ||
      (pending_signals(status_file) & ~blocked) != 0) {
    return false;
  }
  return issue_again(call->arguments[0]);
}

bool StoppedCall::issue_again(uint64_t first_argument) {
  if (arch_.reissue == Reissue::restart_code) {
    set_error(result_ < 0 ? kRestartUnlessHandled : kRestartAlways);
    return true;
  }
  const auto registers = layout_.decode(block_);
  if (!registers) return false;
  layout_.write(block_, RegisterLayout::kPc, registers->pc - call_instruction(arch_, *registers).size());
  layout_.write(block_, arch_.syscall_arguments[0], first_argument);
  return true;
}

void StoppedCall::set_error(int64_t code) {
  layout_.write(block_, arch_.syscall_result,
                static_cast<uint64_t>(arch_.syscalls.error_flag == kNoRegister ? code : -code));
}

bool StoppedCall::has_restart_code() const { return result_ == kRestartThroughBlock; }

bool StoppedCall::may_go_on_through_restart_syscall() const {
  if (call_.effect != StopEffect::restart_syscall || call_.name == "restart_syscall") return false;
  if (arch_.reissue == Reissue::restart_code || has_restart_code()) return has_restart_code();
  return call_.effect_with(arguments({})) == StopEffect::restart_syscall;
}

void StoppedCall::avoid_restart_syscall() {
  if (has_restart_code()) return set_error(kRestartUnlessHandled);
  // The kernel has rewound the pc already. It swaps the call for restart_syscall only if it finds the pc unchanged
  // after the stop: see do_signal() in arch/arm/kernel/signal.c. This changes it, and leaves it the same to the CPU.
  const uint64_t pc = layout_.read(block_, RegisterLayout::kPc).value_or(0);
  layout_.write(block_, RegisterLayout::kPc, pc | arch_.syscalls.ignored_pc_bit);
}

}  // namespace pmp
