#include "arch/decoder.h"

#include <array>

#include "arch/disassembler.h"
#include "arch/x86/detour.h"
#include "base/text.h"

namespace pmp {
namespace {

using Flow = Instruction::Flow;

/// The names of each register's parts, widest first, in x86-64's DWARF order.
constexpr std::array<std::array<x86_reg, 5>, 16> kX86Parts{{
    {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
    {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
    {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
    {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
    {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
    {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
    {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
    {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
    {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
    {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
    {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
    {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
    {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
    {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
    {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
}};
constexpr std::array<Reg, 8> kI386Numbers{0, 2, 1, 3, 6, 7, 5, 4};

/// The length of a VEX or EVEX instruction. Capstone 4 lacks many that glibc's string functions use, and none of
/// them touches the frame.
std::optional<uint8_t> vector_instruction_size(ByteView code) {
  if (code.size() < 12) return std::nullopt;
  const auto byte = [&](size_t i) { return static_cast<uint8_t>(code[i]); };
  size_t at = 0;
  if (byte(0) == 0xc5) at = 2;
  if (byte(0) == 0xc4) at = 3;
  if (byte(0) == 0x62) at = 4;
  if (at == 0) return std::nullopt;
  const unsigned map = at == 2 ? 1 : byte(1) & 3U;
  const uint8_t opcode = byte(at);
  const unsigned mod = byte(at + 1) >> 6U;
  unsigned base = byte(at + 1) & 7U;
  at += 2;
  if (mod != 3 && base == 4) base = byte(at++) & 7U;
  if (mod == 1) at += 1;
  if (mod == 2 || (mod == 0 && base == 5)) at += 4;
  const bool shuffles = (opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6);
  if (map == 3 || (map == 1 && shuffles)) at += 1;
  return static_cast<uint8_t>(at);
}

class X86Decoder final : public Decoder {
 public:
  explicit X86Decoder(const Arch& arch)
      : disassembler_(CS_ARCH_X86, arch.word_size == 8 ? CS_MODE_64 : CS_MODE_32),
        word_(arch.word_size),
        sp_(arch.sp),
        fp_(arch.frame_pointers[0]) {
    numbers_.fill(kNoRegister);
    const Reg count = word_ == 8 ? 16 : 8;
    for (Reg reg = 0; reg < count; ++reg) {
      for (const x86_reg part : kX86Parts[reg]) {
        if (part != X86_REG_INVALID) numbers_[part] = word_ == 8 ? reg : kI386Numbers[reg];
      }
    }
  }

  std::string spell(ByteView code, uint64_t address) override { return disassembler_.spell(code, address); }

  std::optional<Instruction> decode(ByteView /*before*/, ByteView code, uint64_t address) override {
    Instruction out;
    const cs_insn* insn = disassembler_.decode(code, address);
    if (insn == nullptr) {
      // Shadow-stack instructions, which do nothing to the frame, are also missing: f3 [rex] 0f 1e|ae modrm.
      const size_t rex = code.size() > 1 && (code[1] & 0xf0) == 0x40 ? 1 : 0;
      const bool shadow = code.size() > 4 && code[0] == '\xf3' && code[1 + rex] == '\x0f' &&
                          (code[2 + rex] == '\x1e' || code[2 + rex] == '\xae');
      out.size = shadow ? static_cast<uint8_t>(4 + rex) : vector_instruction_size(code).value_or(0);
      return out.size == 0 ? std::nullopt : std::optional(out);
    }
    out.size = static_cast<uint8_t>(insn->size);
    next_ = address + insn->size;
    if (!branch(*insn, out) && !stack_operation(*insn, out) && !arithmetic(*insn, out)) {
      const cs_x86_op& first = insn->detail->x86.operands[0];
      if (insn->id == X86_INS_MOV && is_simple(first)) store(kNoRegister, first, out);
      for (const uint16_t reg : disassembler_.written_registers()) out.forget(numbers_[reg]);
    }
    return out;
  }

 private:
  Reg whole_register(const cs_x86_op& op) const {
    return op.type == X86_OP_REG && op.size == word_ ? numbers_[op.reg] : kNoRegister;
  }

  /// Whether the operand is memory at a register plus a constant.
  bool is_simple(const cs_x86_op& op) const {
    return op.type == X86_OP_MEM && op.mem.segment != X86_REG_FS && op.mem.segment != X86_REG_GS &&
           (op.mem.index == X86_REG_INVALID || op.mem.index == X86_REG_EIZ || op.mem.index == X86_REG_RIZ) &&
           (op.mem.base == X86_REG_INVALID || op.mem.base == X86_REG_RIP || numbers_[op.mem.base] != kNoRegister);
  }

  int64_t displacement(const cs_x86_op& op) const {
    return op.mem.disp + (op.mem.base == X86_REG_RIP ? static_cast<int64_t>(next_) : 0);
  }

  void store(Reg reg, const cs_x86_op& op, Instruction& out) const {
    out.store(reg, numbers_[op.mem.base], displacement(op));
  }

  void move(Reg to, const cs_x86_op& from, Instruction& out) const {
    if (whole_register(from) != kNoRegister) {
      out.add(to, whole_register(from), 0);
    } else if (is_simple(from)) {
      out.load(to, numbers_[from.mem.base], displacement(from));
    } else {
      out.forget(to);
    }
  }

  bool branch(const cs_insn& insn, Instruction& out) const {
    const cs_x86& x86 = insn.detail->x86;
    const cs_x86_op& op = x86.operands[0];
    bool jumps = insn.id == X86_INS_LOOP || insn.id == X86_INS_LOOPE || insn.id == X86_INS_LOOPNE;
    for (size_t i = 0; i < insn.detail->groups_count; ++i) jumps |= insn.detail->groups[i] == CS_GRP_JUMP;
    if (word_ == 4 && insn.id == X86_INS_CALL && op.type == X86_OP_IMM && static_cast<uint64_t>(op.imm) == next_) {
      push(kNoRegister, out);  // How 32-bit code learns its own address.
    } else if (jumps || insn.id == X86_INS_CALL) {
      out.flow = jumps ? Flow::jump : Flow::call;
      if (jumps && insn.id != X86_INS_JMP) out.condition = Instruction::kSomeCondition;
      if (op.type == X86_OP_IMM) {
        out.target = static_cast<uint64_t>(op.imm);
      } else {
        move(kBranchTarget, op, out);
      }
    } else if (insn.id == X86_INS_RET) {
      out.flow = Flow::ret;
      out.pops = x86.op_count == 1 ? static_cast<uint16_t>(op.imm) : 0;
      pop(kBranchTarget, out);
    } else if (insn.id == X86_INS_SYSCALL || insn.id == X86_INS_SYSENTER || insn.id == X86_INS_INT) {
      out.flow = Flow::syscall;
    } else if (insn.id == X86_INS_HLT || insn.id == X86_INS_UD2 || insn.id == X86_INS_INT3) {
      out.flow = Flow::trap;
      out.padding = insn.id == X86_INS_INT3;
    } else {
      return false;
    }
    return true;
  }

  void push(Reg reg, Instruction& out) const {
    out.store(reg, sp_, -word_);
    out.add(sp_, sp_, -word_);
  }

  void pop(Reg reg, Instruction& out) const {
    if (reg != kNoRegister) out.load(reg, sp_, 0);
    out.add(sp_, sp_, word_);
  }

  bool stack_operation(const cs_insn& insn, Instruction& out) const {
    const cs_x86_op& op = insn.detail->x86.operands[0];
    switch (insn.id) {
      case X86_INS_PUSH: push(whole_register(op), out); return true;
      case X86_INS_POP: pop(whole_register(op), out); return true;
      case X86_INS_PUSHFD:
      case X86_INS_PUSHFQ: push(kNoRegister, out); return true;
      case X86_INS_POPFD:
      case X86_INS_POPFQ: pop(kNoRegister, out); return true;
      case X86_INS_LEAVE:
        out.add(sp_, fp_, 0);
        pop(fp_, out);
        return true;
      case X86_INS_NOP: out.padding = true; return true;
      case X86_INS_CMP:
      case X86_INS_TEST: return true;
      default: return false;
    }
  }

  bool arithmetic(const cs_insn& insn, Instruction& out) const {
    if (insn.detail->x86.op_count != 2) return false;
    const cs_x86_op& to = insn.detail->x86.operands[0];
    const cs_x86_op& from = insn.detail->x86.operands[1];
    const Reg reg = whole_register(to);
    const bool adds = reg != kNoRegister && (insn.id == X86_INS_ADD || insn.id == X86_INS_SUB);
    if (insn.id == X86_INS_MOV && to.type == X86_OP_REG && to.size >= 4 && from.type == X86_OP_IMM) {
      out.constant(numbers_[to.reg], static_cast<uint64_t>(from.imm));
    } else if (insn.id == X86_INS_XOR && to.type == X86_OP_REG && to.size >= 4 && from.type == X86_OP_REG &&
               from.reg == to.reg) {
      out.constant(numbers_[to.reg], 0);
    } else if (insn.id == X86_INS_MOV && to.type == X86_OP_REG && to.reg == X86_REG_AL && from.type == X86_OP_IMM) {
      out.set_bits(numbers_[to.reg], 0, from.imm & 0xff);  // musl's way to load a system call's number, after xor.
    } else if (insn.id == X86_INS_MOV && reg != kNoRegister) {
      move(reg, from, out);
    } else if (insn.id == X86_INS_MOV && is_simple(to) && whole_register(from) != kNoRegister) {
      store(whole_register(from), to, out);
    } else if (insn.id == X86_INS_LEA && reg != kNoRegister && is_simple(from)) {
      out.add(reg, numbers_[from.mem.base], displacement(from));
      out.padding = reg == numbers_[from.mem.base] && from.mem.disp == 0;
    } else if (adds && from.type == X86_OP_IMM) {
      const int64_t amount = sign_extend(static_cast<uint64_t>(from.imm), 32);
      out.add(reg, reg, insn.id == X86_INS_ADD ? amount : -amount);
    } else if (adds && whole_register(from) != kNoRegister) {
      out.combine(insn.id == X86_INS_SUB, reg, reg, whole_register(from));
    } else {
      return false;
    }
    return true;
  }

  Disassembler disassembler_;
  int64_t word_;
  Reg sp_;
  Reg fp_;
  uint64_t next_ = 0;
  std::array<Reg, X86_REG_ENDING> numbers_{};
};

void find_x86_calls(ByteView code, uint64_t address, std::vector<uint64_t>& targets) {
  for (size_t at = code.find('\xe8'); at != ByteView::npos && at + 5 <= code.size(); at = code.find('\xe8', at + 1)) {
    const int64_t distance = sign_extend(load_number(&code[at + 1], 4), 32);
    if (distance != 0) targets.push_back(offset_by(address + at + 5, distance));
  }
}

/// Any byte can begin an instruction, so false calls are many. A function is aligned, or comes right after a return,
/// a jump, a call or padding.
bool could_start_x86_function(ByteView before, uint64_t address) {
  if (address % 16 == 0) return true;
  return before.size() == InstructionSet::kBeforeFunction &&
         (contains({"\xc3\x90\xcc\xf4\0", 5}, before.substr(4)) || contains("\xe8\xe9", before.substr(0, 1)) ||
          before[3] == '\xeb' || before[3] == '\xff' || before[2] == '\xc2');
}

}  // namespace

const InstructionSet& instruction_set_x86_64() {
  static const InstructionSet set{
      .make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<X86Decoder>(arch_x86_64()); },
      .alignment = 1,
      .call_sizes = {5, 2, 3, 6, 4, 7, 8},
      .find_call_targets = find_x86_calls,
      .could_start_function = could_start_x86_function,
      .plt = {.alignment = 8, .entry_size = 16},
      .plan_detour = plan_x86_detour,
  };
  return set;
}

const InstructionSet& instruction_set_i386() {
  static const InstructionSet set{
      .make_decoder = []() -> std::unique_ptr<Decoder> { return std::make_unique<X86Decoder>(arch_i386()); },
      .alignment = 1,
      .call_sizes = {5, 2, 3, 6, 4, 7},
      .find_call_targets = find_x86_calls,
      .could_start_function = could_start_x86_function,
      .callee_may_pop_arguments = true,
      .syscall_through_vdso = "\x65\xff\x15\x10",  // call *%gs:0x10
      .plt = {.alignment = 8, .entry_size = 16, .got_register = arch_i386().register_names.role_of("ebx")},
      .plan_detour = plan_x86_detour,
  };
  return set;
}

}  // namespace pmp
