// Puts an anonymous copy in the place of its own code, as programs do that want their code on huge pages.

#define _GNU_SOURCE
#include "work.h"

#include <string.h>
#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker defines these.
extern char _init[];
extern char etext[];
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

__attribute__((noinline)) static void count_down(void) {
  for (volatile int left = 100000; left > 0; --left) {
  }
}

int main(void) {
  char* start = _init - (uintptr_t)_init % 4096;
  const size_t size = ((size_t)(etext - start) + 4095) / 4096 * 4096;
  void* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, start, size);
  mprotect(copy, size, PROT_READ | PROT_EXEC);
  if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) return 1;
  begin(NULL);
  while (!finished) count_down();
  return 0;
}
