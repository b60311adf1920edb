#include "scripted_process.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

constexpr uint64_t kScriptedStackSize = 0x10000;
constexpr std::string_view kScriptedRegisters =
    "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip orig_rax";

Address top_of_scripted_stack(int tid) { return 0x7f0000000000 + 2 * kScriptedStackSize * static_cast<uint64_t>(tid); }

int64_t scripted_call(ScriptedProcess::Activity activity) {
  if (activity == ScriptedProcess::Activity::nanosleep) return 230;
  return activity == ScriptedProcess::Activity::epoll_wait ? 232 : -1;
}

}  // namespace

Bytes scripted_siginfo(int signal, int code, int sender) {
  Bytes bytes;
  for (const int field : {signal, 0, code, 0, sender}) put_number(bytes, static_cast<uint64_t>(field), 4);
  return bytes;
}

ScriptedProcess::Thread& ScriptedProcess::add_thread(int tid, Activity activity) {
  return threads[tid] = {.activity = activity, .sp = top_of_scripted_stack(tid) - 0x400};
}

bool ScriptedProcess::runs() const {
  return std::none_of(threads.begin(), threads.end(), [](const auto& entry) { return entry.second.stopped; });
}

Bytes ScriptedProcess::description() {
  Bytes xml = "<target><architecture>i386:x86-64</architecture><feature>";
  for (const std::string_view name : split(kScriptedRegisters, ' ')) {
    xml += fmt::format("<reg name='{}' bitsize='64'/>", name);
  }
  return xml + "</feature></target>";
}

Bytes ScriptedProcess::registers(int tid) const {
  const Thread& thread = threads.at(tid);
  std::map<std::string_view, uint64_t> values{{"rax", static_cast<uint64_t>(thread.rax)},
                                              {"rsp", thread.sp},
                                              {"rip", kPc},
                                              {"orig_rax", static_cast<uint64_t>(scripted_call(thread.activity))}};
  Bytes block;
  for (const std::string_view name : split(kScriptedRegisters, ' ')) put_number(block, values[name], 8);
  return block;
}

Bytes ScriptedProcess::memory(Range range) {
  Bytes bytes;
  for (Address at = range.start; at < range.end; ++at) bytes += static_cast<char>(at);
  return bytes;
}

Bytes ScriptedProcess::stat(int tid) const {
  const Thread& thread = threads.at(tid);
  std::vector<std::string> fields(53, "0");  // Numbered as in proc(5).
  fields[3] = thread.activity == Activity::disk_wait ? "D" : "S";
  if (thread.activity == Activity::computing) fields[3] = "R";
  if (thread.stopped) fields[3] = "t";
  fields[5] = std::to_string(group);
  fields[20] = std::to_string(threads.size());
  fields[22] = std::to_string(start_time);
  fields[28] = std::to_string(top_of_scripted_stack(kPid) - 0x100);
  return fmt::format("{0} (t{0}) {1}\n", tid, join({fields.begin() + 3, fields.end()}, " "));
}

Bytes ScriptedProcess::maps() const {
  Bytes text = fmt::format("400000-401000 r-xp 00000000 08:01 {} {}\n", program.size(), program);
  for (const auto& [tid, thread] : threads) {
    const Address top = top_of_scripted_stack(tid);
    text += fmt::format("{:x}-{:x} rw-p 00000000 00:00 0 {}\n", top - kScriptedStackSize, top,
                        tid == kPid ? "[stack]" : "");
  }
  return text;
}

Bytes ScriptedProcess::syscall(int tid) const {
  const Thread& thread = threads.at(tid);
  if (thread.activity == Activity::computing && !thread.stopped) return "running\n";
  const int64_t call = scripted_call(thread.activity);
  return fmt::format("{} {}{:#x} {:#x}\n", call, call < 0 ? "" : "0x0 0x0 0x0 0x0 0x0 0x0 ", thread.sp, kPc);
}

std::optional<Bytes> ScriptedProcess::proc_file(const std::string& path) {
  const std::vector<std::string_view> parts = split(path, '/');
  if (parts.size() < 3 || parts[0] != "proc") return std::nullopt;
  const int tid = parse_integer<int>(parts[parts.size() - 2]).value_or(0);
  if (!threads.contains(tid)) return std::nullopt;
  const std::string_view name = parts.back();
  if (name == "stat") return stat(tid);
  if (name == "maps") return maps();
  if (name == "syscall") return syscall(tid);
  if (name == "children") return "";
  if (name == "schedstat" && threads[tid].activity != Activity::computing) return "1000 0 1\n";
  if (name == "schedstat") return fmt::format("{0} 0 {0}\n", cpu_time_ += 1'000'000);
  if (name != "status") return std::nullopt;
  return fmt::format("State:\tR\nTgid:\t{}\nTracerPid:\t0\nThreads:\t{}\nShdPnd:\t{:x}\nSigBlk:\t{:x}\nSigCgt:\t{:x}\n",
                     kPid, threads.size(), pending, blocked, caught);
}

}  // namespace pmp
