#pragma once

#include <capstone/capstone.h>

#include <span>
#include <string>

#include "base/bytes.h"
#include "base/error.h"

namespace pmp {

/// A Capstone handle and room for one instruction with its operands.
class Disassembler {
 public:
  Disassembler(cs_arch arch, cs_mode mode) {
    if (cs_open(arch, mode, &handle_) != CS_ERR_OK)
      fail("this Capstone library lacks the target's CPU; install a full one");
    cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
    instruction_ = cs_malloc(handle_);
  }
  Disassembler(const Disassembler&) = delete;
  Disassembler& operator=(const Disassembler&) = delete;
  ~Disassembler() {
    cs_free(instruction_, 1);
    cs_close(&handle_);
  }

  /// Valid until the next call. Null for bytes that Capstone does not know.
  const cs_insn* decode(ByteView code, uint64_t address) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(code.data());
    size_t size = code.size();
    return cs_disasm_iter(handle_, &bytes, &size, &address, instruction_) ? instruction_ : nullptr;
  }

  /// "mov eax, 1". Empty for bytes that Capstone does not know.
  std::string spell(ByteView code, uint64_t address) {
    const cs_insn* insn = decode(code, address);
    return insn == nullptr ? "" : std::string(insn->mnemonic) + (insn->op_str[0] == '\0' ? "" : " ") + insn->op_str;
  }

  /// What the last instruction writes, as far as Capstone knows.
  std::span<const uint16_t> written_registers() {
    cs_regs read;
    uint8_t read_count = 0;
    uint8_t count = 0;
    if (cs_regs_access(handle_, instruction_, read, &read_count, written_, &count) != CS_ERR_OK) count = 0;
    return {written_, count};
  }

 private:
  csh handle_ = 0;
  cs_insn* instruction_ = nullptr;
  cs_regs written_{};
};

}  // namespace pmp
