#include <doctest/doctest.h>

#include "arch/detour.h"
#include "trace/function_choice.h"

namespace pmp {

TEST_CASE("a pattern may leave out namespaces and template arguments") {
  CHECK(FunctionPattern("push").matches("ns::Queue<std::pair<int, int> >::push", "_Z"));
  CHECK(FunctionPattern("Queue::p*").matches("ns::Queue<int>::push", "_Z"));
  CHECK_FALSE(FunctionPattern("ush").matches("ns::Queue<int>::push", "_Z"));
  CHECK(FunctionPattern("f@libc").admits_module("libc.so.6"));
  CHECK_FALSE(FunctionPattern("f@libc").admits_module("libcrypto.so.3"));
}

TEST_CASE("a copied x86 instruction reaches its operand, or is refused") {
  const auto load = plan_detour(arch_x86_64(), ByteView("\x48\x8b\x05\x00\x01\x00\x00", 7), 0x1000);
  REQUIRE(load);
  CHECK(load->copy(0x1080) == Bytes("\x48\x8b\x05\x80\x00\x00\x00\xe9\x7b\xff\xff\xff", 12));
  CHECK(load->copy(0x7f0000000000).empty());
  CHECK_FALSE(plan_detour(arch_x86_64(), "\x74\x10", 0x1000));          // je
  CHECK_FALSE(plan_detour(arch_x86_64(), "\xff\x54\x24\x08", 0x1000));  // call *8(%rsp)
}

}  // namespace pmp
