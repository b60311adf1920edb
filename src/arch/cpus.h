#pragma once

/// The one list of CPUs. For each NAME, its folder defines arch_NAME() in table.cpp and instruction_set_NAME() in
/// decoder.cpp. Where a file or a stub fits several CPUs, the first is taken.
#define PMP_FOR_EACH_CPU(CPU) \
  CPU(x86_64) CPU(i386) CPU(armhf) CPU(aarch64) CPU(riscv64) CPU(riscv32) CPU(cortex_m) CPU(mipsel) CPU(mips)
