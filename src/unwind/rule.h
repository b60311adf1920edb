#pragma once

#include <cstdint>
#include <vector>

#include "arch/registers.h"

namespace pmp {

/// One operation of a DWARF expression.
struct Operation {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
};
using Expression = std::vector<Operation>;

/// Stands for the canonical frame address: the caller's stack pointer.
constexpr Reg kCfa = 128;

/// How to get one of the caller's values from the callee's registers and stack.
struct Place {
  enum class Kind : uint8_t {
    unknown,
    value,             ///< base + offset
    memory,            ///< the word at base + offset
    expression,        ///< the result of expression number `offset`
    expression_memory  ///< the word at that result
  };

  Kind kind = Kind::unknown;
  Reg base = kNoRegister;
  int32_t offset = 0;

  static Place value(Reg base, int64_t offset = 0) { return {Kind::value, base, static_cast<int32_t>(offset)}; }
  static Place memory(Reg base, int64_t offset) { return {Kind::memory, base, static_cast<int32_t>(offset)}; }
  bool operator==(const Place&) const = default;
};

/// How to get from a frame to its caller's. Every source of unwind information is translated into this.
struct Rule {
  enum class Source : uint8_t {
    cfi,
    exidx,
    signal,
    from_start,  ///< The instructions between the function's start and here.
    to_return,   ///< The instructions between here and a return.
    guess,       ///< What holds in the function's body, or a frame pointer.
  };

  /// How the caller's stack is found, if it is another one.
  enum class Switch : uint8_t {
    none,
    by_cfa,
    to_goroutine,  ///< In the structures of Go's runtime. The rest of the rule is not used.
  };

  struct Saved {
    Reg reg;
    Place place;
  };

  Source source = Source::guess;
  /// There is no caller: this is where a process or a thread starts.
  bool outermost = false;
  /// The caller was interrupted: its pc is exact and follows no call.
  bool interrupted = false;
  Switch switches = Switch::none;
  Place cfa;
  int32_t cfa_addend = 0;
  Place return_address;
  /// Callee-saved registers that are not listed keep their value. RegisterLayout::kStatus may be among these.
  std::vector<Saved> saved;
  std::vector<Expression> expressions;
};

}  // namespace pmp
