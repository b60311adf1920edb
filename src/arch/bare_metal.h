#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/registers.h"

// What pmp needs to know about a CPU that runs firmware.

namespace pmp {

/// For a CPU that saves registers on the stack by itself when it takes an exception, and gives the handler a special
/// value, the exception return, in place of a return address.
struct ExceptionFrames {
  using ReadWord = std::function<std::optional<uint64_t>(Address)>;

  uint32_t number_mask;  ///< The bits of the status register that say which exception is being handled.
  uint32_t task_switch;  ///< The number of the exception in which an RTOS switches tasks.
  /// The exception returns that lead to a task, one for each shape that its frame can have.
  std::vector<uint64_t> returns_to_task;

  bool (*is_exception_return)(uint64_t word);
  /// Whether the frame is at Registers::process_sp, and not at the handler's own stack pointer.
  bool (*is_on_process_stack)(uint64_t exception_return);
  /// Sets `registers` to those of the interrupted code, from the frame at `start`. False if there is no frame.
  bool (*unstack)(uint64_t exception_return, Address start, const ReadWord& word, Registers& registers);
};

/// An instruction that copies the process stack pointer to a general register. Stepping over one shows that pointer
/// where the stub does not.
struct ProcessSpReader {
  Address address;
  uint8_t size;
  Reg destination;
  uint64_t unsafe_status;  ///< With one of these bits in the status register, the step would go wrong.
};

/// A task that is not running, as its RTOS has left it.
struct SwitchedOutTask {
  /// The most that any kernel saves on a task's stack.
  static constexpr uint64_t kMostWords = 65;

  std::string_view kernel;  ///< As --rtos names it.
  Address sp = 0;           ///< The one that the kernel has noted.
  uint32_t elf_flags = 0;   ///< Of the firmware's file.
  ExceptionFrames::ReadWord word;
  /// A member of the task's control block, such as "callee_saved.psp".
  std::function<std::optional<uint64_t>(std::string_view)> member;
  std::function<bool(Address)> is_code;
};

/// A CPU leaves out what it does not have.
struct BareMetalTable {
  /// Registers that unwinding needs, and that a stub may leave out of its reply to `g`.
  std::vector<Reg> system_registers;
  /// Where the architecture puts peripherals, whatever a stub's memory map says.
  std::vector<Range> peripherals;
  /// The address of a word that has a recent pc, and that can be read while the core runs.
  std::optional<Address> pc_sample_register;
  std::optional<ExceptionFrames> exceptions;
  /// The stack pointer at reset, if `segment` starts with the vector table of a program that begins at `entry`.
  std::optional<Address> (*initial_sp)(ByteView segment, Address entry) = nullptr;
  /// The first such instruction in `code`, which is at `address`.
  std::optional<ProcessSpReader> (*find_process_sp_reader)(ByteView code, Address address) = nullptr;
  /// The registers with which the task will go on. Nothing if what is there fits no layout of its kernel.
  std::optional<Registers> (*saved_registers)(const Arch& arch, const SwitchedOutTask& task) = nullptr;
};

}  // namespace pmp
