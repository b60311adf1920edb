// Prints the name and the number of each system call that pmp knows for a CPU.

#include <fmt/format.h>

#include "linux/syscalls.h"

int main(int argc, char** argv) {
  constexpr int64_t kAboveAll = 1 << 20;
  const pmp::Arch* arch = argc == 2 ? pmp::arch_named(argv[1]) : nullptr;
  if (arch == nullptr) return 2;
  for (int64_t number = 0; number < kAboveAll; ++number) {
    const std::string_view name = pmp::syscall_numbered(*arch, number).name;
    if (!name.empty()) fmt::print("{} {}\n", name, number);
  }
}
