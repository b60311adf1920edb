// The layouts of task switches that the test firmware does not have.

#include <doctest/doctest.h>

#include "arch/arch.h"

namespace pmp {
namespace {

constexpr Address kSavedAt = 0x20000100;
constexpr Address kResumesAt = 0x8000420;

std::optional<Registers> saved_in(const Arch& arch, std::string_view kernel, const std::vector<uint64_t>& words) {
  const auto word = [&](Address address) {
    const uint64_t index = (address - kSavedAt) / arch.word_size;
    return index < words.size() ? std::optional(words[index]) : std::nullopt;
  };
  return arch.bare_metal.saved_registers(
      arch, {kernel, kSavedAt, 0, word, nullptr, [](Address pc) { return pc == kResumesAt; }});
}

TEST_CASE("FreeRTOS on a Cortex-M3: a register that looks like an exception return is not taken for one") {
  std::vector<uint64_t> words(16, 0xfffffffd);
  words[14] = kResumesAt;
  words[15] = 1U << 24;
  const Registers registers = saved_in(arch_cortex_m(), "freertos", words).value_or(Registers());
  CHECK(registers.pc == kResumesAt);
  CHECK(registers.value[arch_cortex_m().sp] == kSavedAt + 64);
}

TEST_CASE("FreeRTOS on RISC-V: the place of mstatus tells the version") {
  struct Version {
    size_t status;
    size_t link;
    uint64_t words;
  };
  for (const auto& [status, link, size] : {Version{29, 1, 30}, Version{30, 1, 31}, Version{1, 2, 31}}) {
    std::vector<uint64_t> words(31);
    words[0] = kResumesAt;
    words[link] = 0x8000100;
    words[status] = 0x1880;
    const Registers registers = saved_in(arch_riscv32(), "freertos", words).value_or(Registers());
    CHECK(registers.value[arch_riscv32().link] == 0x8000100);
    CHECK(registers.value[arch_riscv32().sp] == kSavedAt + 4 * size);
  }
}

TEST_CASE("what fits no layout gives no registers") {
  for (const Arch* arch : {&arch_cortex_m(), &arch_riscv32()}) {
    for (const std::string_view kernel : {"freertos", "threadx"})
      CHECK(!saved_in(*arch, kernel, std::vector<uint64_t>(70, 0xa5a5a5a5)));
  }
}

}  // namespace
}  // namespace pmp
