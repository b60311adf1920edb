#include <doctest/doctest.h>
#include <dwarf.h>

#include "base/text.h"
#include "fuzz/bare_module.h"
#include "symbols/demangle.h"
#include "unwind/exidx.h"
#include "unwind/expression.h"

namespace pmp {
namespace {

class BareCode {
 public:
  BareCode(const Arch& arch, std::string_view hex) : module_(arch, from_hex(hex).value()) {}

  /// The best rule's frame size, and where it has the return address: as an offset from the stack pointer, or -1 for
  /// a register.
  std::pair<int, int> frame_at(uint64_t offset, bool in_call = false) {
    const Rule rule = module_.rules().derived_rules({BareModule::kText + offset, in_call}).at(0);
    const Place& back = rule.return_address;
    return {rule.cfa.offset,
            back.kind == Place::Kind::memory ? back.offset + (back.base == kCfa ? rule.cfa.offset : 0) : -1};
  }

 private:
  BareModule module_;
};

}  // namespace

TEST_CASE("Thumb: a conditional epilogue happens as a whole or not at all") {
  // 0 push {r4, lr}; 2 sub sp, #8; 4 cmp r0, #0; 6 itt eq; 8 addeq sp, #8; a popeq {r4, pc}; c blx r1; e add sp, #8;
  // 10 pop.w {r4, lr}; 14 bx r2
  BareCode code(arch_armhf(), "10b582b0002804bf02b010bd884702b0bde810401047");
  CHECK(code.frame_at(0x1) == std::pair(0, -1));
  CHECK(code.frame_at(0x5) == std::pair(16, 12));
  CHECK(code.frame_at(0xf, true) == std::pair(16, 12));
  CHECK(code.frame_at(0x11) == std::pair(8, 4));
  CHECK(code.frame_at(0x15) == std::pair(0, -1));
}

TEST_CASE("ARM: a post-indexed pop of the pc") {
  // 0 str lr, [sp, #-4]!; 4 vpush {d8}; 8 blx r3; c vpop {d8}; 10 ldr pc, [sp], #4
  BareCode code(arch_armhf(), "04e02de5028b2ded33ff2fe1028bbdec04f09de4");
  CHECK(code.frame_at(0xc, true) == std::pair(12, 8));
}

TEST_CASE("AArch64: signing instructions leave the frame alone") {
  // 0 paciasp; 4 stp x29, x30, [sp, #-32]!; 8 blr x1; c ldp x29, x30, [sp], #32; 10 retaa
  BareCode code(arch_aarch64(), "3f2303d5fd7bbea920003fd6fd7bc2a8ff0b5fd6");
  CHECK(code.frame_at(0x4) == std::pair(0, -1));
  CHECK(code.frame_at(0xc, true) == std::pair(32, 8));
}

TEST_CASE("x86-64: a vector instruction that Capstone lacks does not cut a function in two") {
  // 0 push rbx; 1 vpcmpeqb k0, ymm16, [rdi]; 8 pop rbx; 9 ret; padding
  BareCode code(arch_x86_64(), "5362f37d203f07005bc3cccccccccccccccc");
  CHECK(code.frame_at(1) == std::pair(16, 8));
}

TEST_CASE("the search for a function's start does not cross the gap to a far segment") {
  constexpr uint64_t kFar = uint64_t{1} << 40;
  struct {
    Elf64_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_DYN, EM_X86_64, EV_CURRENT};
    std::array<Elf64_Phdr, 2> segments{};
    std::array<uint8_t, 8> code{0x5b, 0x5b, 0xc3};  // pop rbx; pop rbx; ret, which is no function's start
  } file;
  file.header.e_phoff = sizeof file.header;
  file.header.e_phnum = 2;
  const uint64_t code = sizeof file - sizeof file.code;
  file.segments = {{{PT_LOAD, PF_X, code + 2, 0x1000, 0, 1, 1}, {PT_LOAD, PF_X, code, kFar, 0, 3, 3}}};
  Module::Files files;
  files.binary = ElfFile::open(Fd::in_memory({reinterpret_cast<const char*>(&file), sizeof file}), "far");
  const ElfHead head = files.binary->head();
  Module module({}, head, std::move(files));
  CHECK(ModuleRules(module, arch_x86_64()).derived_rules({kFar + 1}).at(0).cfa == Place::value(7, 16));
}

TEST_CASE("no symbol has an empty name") { CHECK(readable_name("_Z2()") == "_Z2()"); }

TEST_CASE("EXIDX opcodes") {
  const Rule rule = translate_exidx("\x02\xc9\x81\xa9\xb0").value();  // sp += 12; pop {d8-d9}; pop {r4, r5, lr}
  CHECK(rule.cfa == Place::value(13, 40));
  CHECK(rule.return_address == Place::memory(13, 36));
  CHECK(translate_exidx("\x97\x84\x08")->cfa == Place::value(7, 8));  // sp = r7; pop {r7, lr}
  CHECK_FALSE(translate_exidx({"\x80\x00", 2}));
  CHECK_FALSE(translate_exidx("\xb2\xff"));
}

TEST_CASE("the DWARF expression of an x86-64 PLT") {
  const Expression plt{{DW_OP_breg7, 8}, {DW_OP_breg16, 0}, {DW_OP_lit15}, {DW_OP_and}, {DW_OP_lit11},
                       {DW_OP_ge},       {DW_OP_lit3},      {DW_OP_shl},   {DW_OP_plus}};
  const std::vector<MemoryCopy> none;
  Registers registers;
  registers.set(7, 0x1000);
  for (const auto& [pc, cfa] : {std::pair(0x406U, 0x1008U), std::pair(0x40bU, 0x1010U)}) {
    registers.pc = pc;
    CHECK(evaluate(plt, arch_x86_64(), registers, 0, {none, 8, ByteOrder::little}) == cfa);
  }
  CHECK_FALSE(evaluate({{DW_OP_plus}}, arch_x86_64(), registers, 0, {none, 8, ByteOrder::little}));
  CHECK_FALSE(evaluate({{DW_OP_breg7}, {DW_OP_deref}}, arch_x86_64(), registers, 0, {none, 8, ByteOrder::little}));
}

}  // namespace pmp
