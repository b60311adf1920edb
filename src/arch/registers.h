#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/bytes.h"

namespace pmp {

struct Arch;

/// A general register, by its DWARF number.
using Reg = uint8_t;
using RegisterSet = uint32_t;
constexpr Reg kRegisterCount = 32;
constexpr Reg kNoRegister = 255;
/// RISC-V's x0 holds nothing, so its number stands for mepc: where a trap returns to.
constexpr Reg kTrapPc = 0;

constexpr RegisterSet bit(Reg reg) { return reg < kRegisterCount ? RegisterSet{1} << reg : 0; }

/// The registers from `first` to `last`, both included.
constexpr RegisterSet bits(Reg first, Reg last) {
  return static_cast<RegisterSet>((uint64_t{2} << last) - (uint64_t{1} << first));
}

struct Registers {
  std::array<uint64_t, kRegisterCount> value{};
  RegisterSet known = 0;  ///< Of a thread that was read without a stop, only the stack pointer.
  Address pc = 0;
  bool thumb = false;
  /// Of a Cortex-M: the exception that it is handling, or 0, and the pointer of its other stack.
  uint32_t exception = 0;
  std::optional<Address> process_sp;

  bool has(Reg reg) const { return (known & bit(reg)) != 0; }
  void set(Reg reg, uint64_t content) {
    value[reg] = content;
    known |= bit(reg);
  }
};

/// Where registers lie in a block of bytes: a ptrace register set, a signal context or a `g` packet.
class RegisterLayout {
 public:
  // Roles beside the general registers.
  static constexpr Reg kPc = 32;
  static constexpr Reg kStatus = 33;
  static constexpr Reg kSyscallEntry = 34;  ///< orig_rax or orig_r0: what the kernel saved to restart a call.
  static constexpr Reg kProcessSp = 35;

  struct Field {
    Reg role;
    uint32_t offset;
    uint32_t size;
  };

  explicit RegisterLayout(const Arch& arch) : arch_(&arch) {}
  /// One word for each name, in order.
  RegisterLayout(const Arch& arch, std::string_view names);

  /// Appends a register. One that pmp has no use for only takes up room. Gives its role.
  Reg add(std::string_view name, uint32_t size);
  /// Where the next register goes, for a stub that does not lay them end to end.
  void move_to(uint32_t offset) { size_ = offset; }

  const Arch& arch() const { return *arch_; }
  const std::vector<Field>& fields() const { return fields_; }
  std::optional<uint64_t> read(ByteView block, Reg role) const;
  void write(Bytes& block, Reg role, uint64_t value) const;
  /// Takes one register's value into `registers`.
  void assign(Registers& registers, Reg role, uint64_t value) const;
  /// Nothing unless the block has the pc and the stack pointer.
  std::optional<Registers> decode(ByteView block) const;

 private:
  const Field* find(Reg role, size_t block_size) const;

  const Arch* arch_;
  std::vector<Field> fields_;
  uint32_t size_ = 0;
};

}  // namespace pmp
