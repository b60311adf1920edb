// Spends half its time at the top of the stack, and half at the bottom of a deep recursion.
// Usage: recursion [DEPTH [BYTES_PER_FRAME]]

#include "work.h"

static long frame_size;

__attribute__((aligned(64))) FRAME static void shallow(void) { SPIN(1000000); }
__attribute__((aligned(64))) FRAME static void deep(void) { SPIN(1000000); }

FRAME static void descend(long depth) {
  char room[frame_size];
  __asm__ volatile("" : : "r"(room) : "memory");
  depth > 1 ? descend(depth - 1) : deep();
}

int main(int argc, char** argv) {
  const long depth = number_argument(argc, argv, 1, 200);
  frame_size = number_argument(argc, argv, 2, 16);
  begin(NULL);
  while (!finished) {
    shallow();
    descend(depth);
  }
  return 0;
}
