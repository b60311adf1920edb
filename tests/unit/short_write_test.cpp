#include <doctest/doctest.h>

#include "linux/syscall_harm.h"

namespace pmp {
namespace {

TEST_CASE("a writev or sendmsg was cut short if its vector holds more than it returned") {
  const Arch& arch = arch_x86_64();
  const RegisterLayout layout(arch, arch.ptrace_registers);
  // At 0 a message, whose vector is at 32 and has parts of 600 and 400 bytes.
  Bytes memory;
  for (const uint64_t word : {0, 0, 32, 2, 0x9000, 600, 0xa000, 400}) put_number(memory, word, 8);
  const auto is_short = [&](uint64_t call, Address argument, uint64_t result) {
    Bytes block(27 * size_t{8}, '\0');
    layout.write(block, RegisterLayout::kSyscallEntry, call);
    layout.write(block, arch.syscall_arguments[1], argument);
    layout.write(block, arch.syscall_arguments[2], 2);
    layout.write(block, arch.syscall_result, result);
    return StoppedCall(layout, block).gathered_partly([&](Range range) {
      return memory.substr(range.start, range.size());
    });
  };
  constexpr uint64_t kWritev = 20;
  constexpr uint64_t kSendmsg = 46;
  CHECK(is_short(kWritev, 32, 999));
  CHECK_FALSE(is_short(kWritev, 32, 1000));
  CHECK(is_short(kSendmsg, 0, 600));
  CHECK_FALSE(is_short(kSendmsg, 0, 1000));
}

}  // namespace
}  // namespace pmp
