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
using RegisterSet = uint64_t;
/// The most general registers that a CPU can have.
constexpr Reg kRegisterCount = 64;
constexpr Reg kNoRegister = 255;

constexpr RegisterSet bit(Reg reg) { return reg < kRegisterCount ? RegisterSet{1} << reg : 0; }

/// The registers from `first` to `last`, both included.
constexpr RegisterSet bits(Reg first, Reg last) { return (bit(last) << 1) - bit(first); }

struct Registers {
  std::array<uint64_t, kRegisterCount> value{};
  RegisterSet known = 0;  ///< Of a thread that was read without a stop, only the stack pointer.
  Address pc = 0;
  bool thumb = false;  ///< The CPU is in its second instruction set: see Arch::mode_bit.
  /// On a CPU with ExceptionFrames: the exception that it is handling, or 0, and the pointer of its tasks' stack.
  uint32_t exception = 0;
  std::optional<Address> process_sp;

  bool has(Reg reg) const { return (known & bit(reg)) != 0; }
  void set(Reg reg, uint64_t content) {
    value[reg] = content;
    known |= bit(reg);
  }
};

/// What target descriptions and the lists in a CPU's table call its registers. A slash separates a register's names.
struct RegisterNames {
  std::vector<std::string_view> general;  ///< In DWARF order.
  std::string_view pc = "pc";
  std::string_view status;
  std::string_view syscall_entry;
  std::string_view process_sp;

  Reg count() const { return static_cast<Reg>(general.size()); }
  /// A general register, one of RegisterLayout's roles, or kNoRegister.
  Reg role_of(std::string_view name) const;
};

/// Where registers lie in a block of bytes: a ptrace register set, a signal context or a `g` packet. The block is in
/// the target's byte order. Of a register that is wider than a word, only the low word counts.
class RegisterLayout {
 public:
  // Roles beside the general registers.
  static constexpr Reg kPc = kRegisterCount;
  static constexpr Reg kStatus = kPc + 1;
  static constexpr Reg kSyscallEntry = kPc + 2;  ///< orig_rax or orig_r0: what the kernel saved to restart a call.
  static constexpr Reg kProcessSp = kPc + 3;

  struct Field {
    Reg role;
    uint32_t offset;
    uint32_t size;
  };

  explicit RegisterLayout(const Arch& arch) : arch_(&arch) {}
  /// The registers in `names`, end to end. Each is one word, unless it is written as NAME:BYTES.
  RegisterLayout(const Arch& arch, std::string_view names);

  /// Appends a register. One that pmp has no use for only takes up room. Gives its role.
  Reg add(std::string_view name, uint32_t size);
  /// Where the next register goes, for a stub that does not lay them end to end.
  void move_to(uint32_t offset) { size_ = offset; }

  const Arch& arch() const { return *arch_; }
  const std::vector<Field>& fields() const { return fields_; }
  /// Where in the block the field's low word is.
  uint32_t word_offset(const Field& field) const;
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
