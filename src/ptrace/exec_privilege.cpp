#include "ptrace/exec_privilege.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "memory/memory_map.h"
#include "ptrace/access.h"
#include "ptrace/memory.h"

namespace pmp {
namespace {

bool is_at_program_start(RegisterBlock& block) {
  const Arch& arch = block.layout().arch();
  // Where there is a link register, exec clears it along with the number of the call.
  const bool may_be = arch.call_pushes_return_address() ? block.call().syscall().name.starts_with("execve")
                                                        : block.layout().read(block.bytes(), arch.link) == 0;
  if (!may_be) return false;
  const auto stat = TaskStat::parse(thread_file(block.tid(), "stat"));
  return stat && stat->start_stack == block.layout().read(block.bytes(), arch.sp);
}

bool lacks_its_privilege(int tid, const std::string& program, const struct stat& file) {
  const Bytes status = thread_file(tid, "status");
  struct statvfs mount {};
  if (proc_field(status, "NoNewPrivs") == "1" || statvfs(program.c_str(), &mount) != 0 ||
      (mount.f_flag & ST_NOSUID) != 0)
    return false;
  const auto effective = [&](std::string_view ids) {
    return parse_integer(cut(cut(proc_field(status, ids), '\t').second, '\t').first);
  };
  constexpr mode_t kSetGroup = S_ISGID | S_IXGRP;
  return ((file.st_mode & S_ISUID) != 0 && effective("Uid") != file.st_uid) ||
         ((file.st_mode & kSetGroup) == kSetGroup && effective("Gid") != file.st_gid) ||
         (getxattr(program.c_str(), "security.capability", nullptr, 0) > 0 &&
          parse_integer(proc_field(status, "CapPrm"), 16) == 0);
}

/// Where the new process has the path that was given to exec, if that leads to `file`. A script's does not.
std::optional<Address> path_argument(int tid, const Arch& arch, const struct stat& file) {
  const Bytes vector = thread_file(tid, "auxv");
  const size_t word = arch.word_size;
  for (size_t at = 0; at + 2 * word <= vector.size(); at += 2 * word) {
    if (arch.load(ByteView(vector).substr(at, word)) != AT_EXECFN) continue;
    const Address address = arch.load(ByteView(vector).substr(at + word, word));
    const Bytes text = read_memory(tid, {address, address + PATH_MAX});
    const std::string_view path = cut(text, '\0').first;
    struct stat named {};
    const std::string from_here = fmt::format("/proc/{}/{}/{}", tid, path.starts_with('/') ? "root" : "cwd", path);
    if (stat(from_here.c_str(), &named) == 0 && named.st_dev == file.st_dev && named.st_ino == file.st_ino)
      return address;
  }
  return std::nullopt;
}

/// Any system call instruction in the mapping of the pc, which as a rule is the dynamic loader's code.
std::optional<Address> find_call_instruction(int tid, const Arch& arch, const Registers& registers) {
  constexpr uint64_t kMostCode = 4 << 20;
  const MemoryMap map = MemoryMap::parse(thread_file(tid, "maps"));
  const Mapping* mapping = map.find(registers.pc);
  if (mapping == nullptr) return std::nullopt;
  const Address start = mapping->range.start;
  const Bytes code = read_memory(tid, {start, std::min(mapping->range.end, start + kMostCode)});
  const std::string_view instruction = call_instruction(arch, registers);
  for (size_t at = code.find(instruction); at != Bytes::npos; at = code.find(instruction, at + 1)) {
    if (at % instruction.size() == 0) return start + at;
  }
  return std::nullopt;
}

}  // namespace

Privilege restore_exec_privilege(RegisterBlock& block) {
  if (!is_at_program_start(block)) return Privilege::unaffected;
  const int tid = block.tid();
  const std::string program = fmt::format("/proc/{}/exe", tid);
  struct stat file {};
  if (stat(program.c_str(), &file) != 0 || !lacks_its_privilege(tid, program, file)) return Privilege::unaffected;

  const Arch& arch = block.layout().arch();
  const auto registers = block.decode();
  const auto path = path_argument(tid, arch, file);
  const auto instruction = registers ? find_call_instruction(tid, arch, *registers) : std::nullopt;
  if (!registers || !path || !instruction) return Privilege::lost;
  // The stack starts with the number of arguments, then the arguments and the environment, as exec takes them.
  const Address sp = registers->value[arch.sp];
  const Address arguments = sp + arch.word_size;
  const Address environment = arguments + (arch.load(read_memory(tid, {sp, arguments})) + 1) * arch.word_size;
  const auto set = [&](Reg role, uint64_t value) { block.layout().write(block.bytes(), role, value); };
  set(RegisterLayout::kPc, *instruction);
  set(arch.syscall_number, static_cast<uint64_t>(syscall_number(arch, "execve")));
  set(arch.syscall_arguments[0], *path);
  set(arch.syscall_arguments[1], arguments);
  set(arch.syscall_arguments[2], environment);
  return block.store() ? Privilege::restored : Privilege::lost;
}

}  // namespace pmp
