#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "unwind/analysis/code.h"
#include "unwind/analysis/trace.h"
#include "unwind/cfi.h"

namespace pmp {

/// Finds the function around an address, also in a module with no symbols and no tables.
///
/// Symbols and .eh_frame give some starts for certain, and the targets of calls give most others. A function that is
/// only reached through a pointer is found as the first code that its predecessor does not account for.
class Functions {
 public:
  Functions(Module& module, Code& code, CfiTables& cfi)
      : module_(module), code_(code), cfi_(cfi), arch_(code.arch()), set_(code.instruction_set()) {}

  /// Null if nothing is known. The trace need not reach `address` itself.
  const Trace* around(uint64_t address);
  std::optional<uint64_t> start_of(uint64_t address);
  /// Whether a symbol, a table or a call says that a function starts here.
  bool is_start(CodePointer address);

 private:
  /// The functions from one known start up to the next, found as far as they were needed.
  struct Stretch {
    std::vector<std::unique_ptr<Trace>> functions;
    /// Parts of those that only a switch or an exception leads to.
    std::vector<std::unique_ptr<Trace>> fragments;
    uint64_t swept = 0;
    uint64_t limit = 0;
  };

  const std::vector<CodePointer>& starts();
  bool could_start(CodePointer address);
  std::unique_ptr<Trace> trace(CodePointer start, uint64_t limit);
  Stretch& stretch_from(CodePointer start, uint64_t limit);
  const Trace* find_in(Stretch& stretch, uint64_t address);
  CodePointer in_mode_of(const Trace& function, uint64_t address) const {
    return address | (function.start() - arch_.untagged(function.start()));
  }
  void sweep(Stretch& stretch, uint64_t until);
  uint64_t skip_known(const Stretch& stretch, uint64_t address);
  bool continues(const Trace& function, const Trace& candidate, uint64_t limit) const;

  Module& module_;
  Code& code_;
  CfiTables& cfi_;
  const Arch& arch_;
  const InstructionSet& set_;
  std::optional<std::vector<CodePointer>> starts_;
  std::map<CodePointer, Stretch> stretches_;
};

}  // namespace pmp
