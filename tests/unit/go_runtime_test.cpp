#include <doctest/doctest.h>

#include <map>

#include "base/bytes.h"
#include "capture/stack_plan.h"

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

  GoProgram() { plan.hint.go.current_offset = kCurrentOffset; }

  /// The ranges that a stop copies beyond the stack at `sp`.
  std::vector<Range> stop_at(Address sp, Address goroutine) {
    Registers registers;
    registers.set(arch.sp, sp);
    registers.set(arch.go.goroutine, goroutine);
    std::vector<MemoryCopy> copies;
    std::vector<Range> ranges;
    while (const auto range = plan.further_range(arch, registers, copies)) {
      ranges.push_back(*range);
      copies.push_back({range->start, ""});
      for (Address at = range->start; at < range->end; at += 8) put_number(copies.back().bytes, words[at], 8);
    }
    plan.seen_go = plan.go_thread_in(arch, registers, copies);
    return ranges;
  }

  const Arch& arch = *arch_named("x86_64");
  StackPlan plan;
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

TEST_CASE_FIXTURE(GoProgram, "Go: a stop in the vDSO finds the goroutine's stack from what an earlier stop has shown") {
  stop_at(kGoroutineStack.end - 64, kGoroutine);
  CHECK(plan.seen_go == GoThread{kCurrentOffset, kMachine, kSystemStack});
  CHECK(stop_at(kSystemStack.end - 64, kOtherData).back() == kGoroutineStack);
}

TEST_CASE_FIXTURE(GoProgram, "Go: data that only looks like a goroutine leads to no copy of a stack") {
  CHECK(stop_at(kSystemStack.end - 64, kOtherData) == std::vector<Range>{{kOtherData, kOtherData + 72}});
  CHECK(plan.seen_go.machine == 0);
}

TEST_CASE_FIXTURE(GoProgram, "Go: a new thread is not taken for the one whose goroutine is still in its register") {
  stop_at(0x50000, kGoroutine);
  CHECK(plan.seen_go.machine == 0);
}

}  // namespace
}  // namespace pmp
