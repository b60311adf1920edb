#include <doctest/doctest.h>
#include <elf.h>

#include <csignal>
#include <deque>

#include "arch/decoder.h"
#include "base/text.h"
#include "image/elf_head.h"
#include "image/search_paths.h"
#include "linux/signals.h"
#include "rsp/client/signal_info.h"
#include "rsp/client/stop_reply.h"
#include "unwind/walk.h"

namespace pmp {
namespace {

/// A CPU that does not exist: 32 bits, big-endian, with 40 registers r0 to r39.
const Arch& made_up_cpu() {
  static std::deque<std::string> names;
  static const Arch arch = [] {
    Arch table{.name = "made-up", .elf_machine = EM_MIPS, .word_size = 4, .byte_order = ByteOrder::big};
    for (int i = 0; i < 40; ++i) table.register_names.general.emplace_back(names.emplace_back("r" + std::to_string(i)));
    table.sp = 37;
    table.link = 39;
    table.frame_pointers = {38};
    table.callee_saved = bits(30, 38);
    table.frame_record = FrameRecord{.caller_sp = 2, .return_address = 1, .caller_fp = 0};
    return table;
  }();
  return arch;
}

Bytes hex_bytes(std::string_view hex) { return from_hex(hex).value(); }

/// The headers of a big-endian MIPS program: one segment of code, and a note with the build ID cafe0123.
Bytes big_endian_program() {
  return hex_bytes(
      "7f454c46010201000000000000000000"
      "000200080000000100400120000000340000000000000000003400200002000000000000"
      "0000000100000000004000000040000000000200000002000000000500010000"
      "0000000400000074004000740040007400000014000000140000000400000004"
      "000000040000000400000003474e5500cafe0123");
}

TEST_CASE("every CPU's table is consistent") {
  for (const Arch* arch : all_archs()) {
    CAPTURE(arch->name);
    CHECK(arch_named(arch->name) == arch);
    CHECK(arch->register_names.general.size() <= kRegisterCount);
    CHECK((arch->callee_saved & ~bits(0, arch->register_names.count() - 1)) == 0);
    for (const std::string_view list : {arch->ptrace_registers, arch->signal_registers, arch->stub.usual_registers}) {
      if (!list.empty()) CHECK(RegisterLayout(*arch, list).decode(Bytes(1024, '\0')));
    }
    CHECK(instruction_set_of(*arch).make_decoder() != nullptr);
    CHECK(arch->breakpoint.instruction.empty() == (instruction_set_of(*arch).plan_detour == nullptr));
  }
}

TEST_CASE("a stub's description chooses the CPU") {
  const auto choice = [](std::string_view architecture, std::string_view special, const Arch* expected) {
    return arch_for_stub(
        architecture, [&](std::string_view name) { return name == special; }, expected);
  };
  CHECK(choice("i386:x86-64", "rip", &arch_i386()) == &arch_x86_64());
  CHECK(choice("armv7", "cpsr", &arch_cortex_m()) == &arch_armhf());
  CHECK(choice("", "xpsr", nullptr) == &arch_cortex_m());
  CHECK(choice("arm", "psp", &arch_cortex_m()) == &arch_cortex_m());
  CHECK(choice("arm", "psp", nullptr) == &arch_armhf());
  CHECK(choice("riscv", "pc", &arch_riscv32()) == &arch_riscv32());
  CHECK(choice("mips", "pc", &arch_armhf()) == nullptr);
  CHECK(choice("mips:isa32r2", "pc", &arch_mips()) == &arch_mips());
  CHECK(choice("mips", "pc", &arch_mipsel()) == &arch_mipsel());
  CHECK(choice("", "cpsr", &arch_armhf()) == &arch_armhf());
}

TEST_CASE("RISC-V's registers also go by their numbers") {
  const RegisterNames& names = arch_riscv64().register_names;
  for (Reg reg = 1; reg < 32; ++reg) CHECK(names.role_of("x" + std::to_string(reg)) == reg);
  CHECK(names.role_of("x0") == kNoRegister);
}

TEST_CASE("registers are read and written in the CPU's byte order, also those beyond 32 or wider than a word") {
  const RegisterLayout layout(made_up_cpu(), "r37 vector:16 r39:8 pc");
  Bytes block = hex_bytes("00001000") + Bytes(16, '\x55') + hex_bytes("ffffffff8000002000400010");
  const Registers registers = layout.decode(block).value();
  CHECK(registers.known == (bit(37) | bit(39)));
  CHECK(registers.value[37] == 0x1000);
  CHECK(registers.value[39] == 0x80000020);
  CHECK(registers.pc == 0x400010);
  CHECK(layout.word_offset(layout.fields()[1]) == 24);

  layout.write(block, 39, 0x90000004);
  layout.write(block, RegisterLayout::kPc, 0x400020);
  CHECK(to_hex(block.substr(20)) == "ffffffff9000000400400020");
}

TEST_CASE("a stack is unwound in the CPU's byte order") {
  const auto map =
      std::make_shared<MemoryMap>(MemoryMap::parse("1000-2000 rw-p 0 00:00 0 [stack]\n400000-401000 r-xp 0 00:00 0\n"));
  ModuleCache modules(ModuleFinder({}, nullptr));
  AddressSpace space(made_up_cpu(), modules, map);
  Registers registers;
  registers.pc = 0x400010;
  registers.set(37, 0x1000);
  registers.set(38, 0x1000);
  Walk walk;
  // Three frame records: the caller's frame pointer, then the return address.
  unwind(space, registers, {{0x1000, hex_bytes("000010080040012000001010004002300000000000000000")}}, walk);
  REQUIRE(walk.frames.size() == 3);
  CHECK(walk.frames[1].site->code.pointer == 0x400120);
  CHECK(walk.frames[2].site->code.pointer == 0x400230);
}

TEST_CASE("a stub's reports are read in the CPU's byte order, and with its signal numbers") {
  CHECK(StopReply::parse("T0525:7fff1230;")->register_value(made_up_cpu(), 0x25) == 0x7fff1230);
  const SignalTable signals{"HUP INT STOP", 127, 4};
  const SignalInfo info({"l" + hex_bytes("00000003fffffffa0000000000000101")}, signals, ByteOrder::big);
  CHECK(info.signal == gdb_signal::kStop);
  CHECK(info.code == SignalInfo::kByThreadKill);
  CHECK(info.is_from(0x101));
  CHECK(has_signal(signals, 0b100, gdb_signal::kStop));
}

TEST_CASE("ELF headers are read in the CPU's byte order") {
  const ElfHead head = ElfHead::parse(big_endian_program(), &made_up_cpu());
  CHECK(head.entry == 0x400120);
  CHECK(head.build_id == "cafe0123");
  REQUIRE(head.segments.size() == 2);
  CHECK(head.segments[0].executable);
  CHECK(head.segments[0].address == 0x400000);
}

TEST_CASE("a file for another ABI or byte order is refused by name") {
  Bytes header = big_endian_program();
  CHECK(describe_elf_cpu(header) == "big-endian 32-bit MIPS");
  CHECK(arch_for_elf(header) == &arch_mips());
  header[39] = EF_MIPS_ABI2;
  CHECK(arch_for_elf(header) == nullptr);
  CHECK(describe_elf_cpu(header) == "big-endian 32-bit MIPS with the n32 ABI");
  header[19] = EM_ARM;
  CHECK(arch_for_elf(header) == nullptr);
  const auto names_it = doctest::Contains("is built for big-endian 32-bit ARM, which pmp does not know");
  const Fd file = Fd::in_memory(header);
  CHECK_THROWS_WITH(SearchPaths{"/proc/self/fd/" + std::to_string(file.get())}.check(), names_it);
  CHECK_THROWS_WITH(SearchPaths{}.check_executable("/bin/daemon", ElfHead::parse(header)), names_it);
}

TEST_CASE("the usual signal numbers are those of this host's headers") {
  const SignalTable usual;
  CHECK(signal_from_gdb(usual, 10) == SIGBUS);
  CHECK(signal_from_gdb(usual, 17) == SIGSTOP);
  CHECK(signal_from_gdb(usual, 19) == SIGCONT);
  CHECK(signal_from_gdb(usual, 33) == SIGPOLL);
  CHECK(signal_from_gdb(usual, 78) == SIGRTMAX);
  for (const int lacking : {-1, 0, 7, 29, 34, 76, 79, 142}) CHECK(signal_from_gdb(usual, lacking) == 0);
  for (int number = 1; number <= SIGRTMAX; ++number) {
    if (number != SIGSTKFLT) CHECK(signal_from_gdb(usual, signal_to_gdb(usual, number)) == number);
  }
  CHECK(signal_name(usual, SIGSYS) == "SIGSYS");
  CHECK(signal_name(usual, 40) == "signal 40");
}

TEST_CASE("a CPU's own signal numbers are used") {
  const SignalTable other{"HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV STOP", 127};
  CHECK(signal_from_gdb(other, 17) == 12);
  CHECK(signal_to_gdb(other, 12) == 17);
  CHECK(signal_from_gdb(other, 141) == 127);
  CHECK(signal_name(other, 7) == "SIGEMT");
}

}  // namespace
}  // namespace pmp
