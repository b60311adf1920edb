#include <doctest/doctest.h>

#include <map>

#include "base/bytes.h"
#include "capture/local/stack_copy.h"

namespace pmp {
namespace {

/// One thread of a Go program on x86-64, which works for one goroutine.
struct GoProgram {
  static constexpr Address kMachine = 0x1000;
  static constexpr Address kSystemGoroutine = 0x2000;
  static constexpr Address kGoroutine = 0x3000;
  static constexpr Address kOtherData = 0x4000;
  static constexpr uint32_t kCurrentOffset = 0xc0;
  static constexpr Range kSystemStack{0x10000, 0x12000};
  static constexpr Range kGoroutineStack{0x20000, 0x20800};

  static constexpr Address kInVdso = 0x400100;

  /// A stop at which the unwinder has said nothing yet.
  void stop_at(Address sp, Address goroutine, Address pc = 0) {
    Registers registers;
    registers.pc = pc;
    registers.set(arch.sp, sp);
    registers.set(arch.go.goroutine, goroutine);
    copies = copy_stacks(plan, arch, registers, [this](Range range) {
      Bytes bytes;
      for (Address at = range.start; at < range.end; at += 8) put_number(bytes, words[at], 8);
      return bytes;
    });
  }

  bool has_copied(Range range) const {
    return std::ranges::any_of(copies, [&](const MemoryCopy& copy) { return copy.range() == range; });
  }

  size_t bytes_copied() const {
    size_t total = 0;
    for (const MemoryCopy& copy : copies) total += copy.bytes.size();
    return total;
  }

  /// What the unwinder makes of the copies, with the offset that it has from the program's code.
  GoThread as_unwound(Address sp, Address goroutine) const {
    GoThread thread{kCurrentOffset};
    GoRuntime(copies, 8, arch.byte_order).identify(thread, goroutine, sp);
    return thread;
  }

  const Arch& arch = *arch_named("x86_64");
  StackPlan plan{.map = std::make_shared<MemoryMap>(
                     MemoryMap::parse("1000-400000 rw-p 0 0:0 0\n400000-401000 r-xp 0 0:0 0 [vdso]\n")),
                 .runs_go = true};
  std::vector<MemoryCopy> copies;
  std::map<Address, uint64_t> words{{kMachine, kSystemGoroutine},
                                    {kMachine + kCurrentOffset, kGoroutine},
                                    {kSystemGoroutine, kSystemStack.start},
                                    {kSystemGoroutine + 8, kSystemStack.end},
                                    {kSystemGoroutine + 48, kMachine},
                                    {kGoroutine, kGoroutineStack.start},
                                    {kGoroutine + 8, kGoroutineStack.end},
                                    {kGoroutine + 48, kMachine},
                                    {kOtherData + 8, UINT64_MAX}};
};

TEST_CASE_FIXTURE(GoProgram, "Go: the first stop on a goroutine's stack copies little of the heap that it is in") {
  stop_at(kGoroutineStack.end - 64, kGoroutine);
  CHECK(bytes_copied() < 8 << 10);
  CHECK(as_unwound(kGoroutineStack.end - 64, kGoroutine) == GoThread{kCurrentOffset, kMachine, kSystemStack});
}

TEST_CASE_FIXTURE(GoProgram, "Go: the first stop on the system stack finds the goroutine's") {
  words[kMachine + 17 * 8] = kSystemGoroutine;  // The thread-local storage.
  words[kMachine + kCurrentOffset + 16] = kOtherData;
  stop_at(kSystemStack.end - 64, kSystemGoroutine);
  CHECK(has_copied(kGoroutineStack));
  CHECK(bytes_copied() < 8 << 10);
  CHECK(GoRuntime(copies, 8, arch.byte_order).current(as_unwound(kSystemStack.end - 64, kSystemGoroutine)).has_value());
}

TEST_CASE_FIXTURE(GoProgram, "Go: the first stop in the vDSO finds the goroutine among the saved registers") {
  words[kSystemStack.end - 56] = kOtherData;
  words[kSystemStack.end - 40] = kGoroutine;
  stop_at(kSystemStack.end - 64, kOtherData, kInVdso);
  CHECK(has_copied(kGoroutineStack));
}

TEST_CASE_FIXTURE(GoProgram, "Go: data that only looks like a goroutine leads to no copy of a stack") {
  stop_at(kSystemStack.end - 64, kOtherData);
  CHECK(copies.size() == 1);
}

TEST_CASE_FIXTURE(GoProgram, "Go: a new thread is not taken for the one whose goroutine is still in its register") {
  stop_at(0x50000, kGoroutine);
  CHECK(copies.size() == 1);
}

}  // namespace
}  // namespace pmp
