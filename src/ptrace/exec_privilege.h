#pragma once

#include "ptrace/register_block.h"

// If a thread executes a setuid program while a user who is not root traces it, the kernel starts that program without
// its privilege. pmp can't see that a running thread is about to do so, but it then finds the new program before its
// first instruction, and can have it executed once more after the thread is let go.

namespace pmp {

enum class Privilege : uint8_t { unaffected, restored, lost };

/// For a stopped thread that is about to be detached. Unless it has just executed a program, this makes no system call.
Privilege restore_exec_privilege(RegisterBlock& block);

}  // namespace pmp
