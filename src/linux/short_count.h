#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/address.h"
#include "linux/syscalls.h"

// Many calls return less than they were asked for with no stop at all: at the end of a file, or when a socket has no
// more data. These rules tell such a result from one that a stop has cut short.

namespace pmp {

/// What the kernel shows of a descriptor.
struct OpenFile {
  FileKind kind = FileKind::unknown;
  bool blocks = true;          ///< It lacks O_NONBLOCK.
  bool has_datagrams = false;  ///< Of a socket.
  uint64_t position = 0;       ///< Of a regular file.
  uint64_t size = 0;
  uint64_t completions = 0;  ///< Of an io_uring, those that are ready.
};

/// The ways to look into the stopped process. They are used only if the registers leave a doubt.
struct CallContext {
  std::function<Bytes(Range)> read;
  std::function<OpenFile(uint64_t descriptor)> file;
  /// Some CPUs have overwritten it with the result.
  std::function<std::optional<uint64_t>()> first_argument;
  /// The process's open descriptors, if they can be listed. They are the candidates for a lost first argument.
  std::function<std::vector<int>()> descriptors;
  /// Whether `read` gives what this memory held during the stop. If this is empty, it always does.
  std::function<bool(Range)> was_copied;
};

/// A call that a stop has cut short. Both amounts are in the unit of the call's result.
struct ShortCount {
  uint64_t asked = 0;
  uint64_t done = 0;
  /// It has no effect but its result, so it may be issued again whole.
  bool repeatable = false;
};

/// For a thread that was stopped as `call` returned `result`. `arguments[0]` is not used.
std::optional<ShortCount> find_short_count(const Arch& arch, const Syscall& call, const SyscallArguments& arguments,
                                           int64_t result, const CallContext& context);

}  // namespace pmp
