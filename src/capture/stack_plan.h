#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "arch/arch.h"
#include "memory/go_runtime.h"
#include "memory/memory_map.h"
#include "run/limits.h"

namespace pmp {

/// What unwinding has shown about one thread's stacks.
struct StackHint {
  struct Known {
    Range range;  ///< From the lowest stack pointer seen to the outermost frame.
    bool for_signals = false;

    bool operator==(const Known&) const = default;
  };

  std::vector<Known> stacks;
  Range home;                    ///< The stack on which the last walk ended.
  bool needs_registers = false;  ///< It can't be unwound from the stack pointer and the pc alone.
  GoThread go;

  bool operator==(const StackHint&) const = default;
};

/// Decides which memory to copy, quickly enough to run while a thread is held.
struct StackPlan {
  std::shared_ptr<const MemoryMap> map;
  Address start_stack = 0;  ///< Of the main thread only: where its frames end.
  uint32_t red_zone = 0;
  StackHint hint;
  bool runs_go = false;  ///< Known from the program's first page, before any of its code has been read.

  /// The stack at `sp` and, if that may be a signal stack, the one that was interrupted.
  std::vector<Range> ranges(Address sp) const;
  /// What else is needed, now that `copies` have been made. Nothing, unless the stack goes on in a goroutine's.
  std::optional<Range> further_range(const Arch& arch, const Registers& registers,
                                     const std::vector<MemoryCopy>& copies) const;
  /// The mapping of the stack that holds `sp`, grown to reach it if it is the main thread's. Empty if unknown.
  Range mapping_of(Address sp) const;
};

/// The register in which Go's code keeps its goroutine, or 0.
Address goroutine_in(const Arch& arch, const Registers& registers);

/// The unwinder's only way to talk back to a target. Thread-safe.
class StackHints {
 public:
  enum class Result : uint8_t { whole, copy_too_short, registers_missing, other };

  /// `used` are the stretches of stack that a walk went through, innermost first.
  void learn(int tid, const std::vector<Range>& used, Result result);
  void learn(int tid, const GoThread& go);
  StackHint of(int tid) const;
  /// For the agent, which does not unwind, and is told what pmp has learnt.
  void set(int tid, StackHint hint);
  void forget(int tid);

 private:
  mutable std::mutex mutex_;
  std::unordered_map<int, StackHint> hints_;
  uint32_t go_current_offset_ = 0;  ///< Once one thread runs Go, each new thread is expected to.
};

}  // namespace pmp
