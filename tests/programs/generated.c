// Runs x86-64 code that it has generated, and names it in /tmp/perf-PID.map.

#include <string.h>
#include <sys/mman.h>

#include "work.h"

int main(void) {
  // push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret
  const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* names = fopen(path, "w");
  fprintf(names, "%lx %zx jit: count down\n", (unsigned long)page, sizeof code);
  fclose(names);
  begin(NULL);
  while (!finished) ((void (*)(long))page)(10000000);
  return unlink(path);
}
