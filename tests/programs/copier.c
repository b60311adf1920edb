// Copies memory all the time, which the C library does in vector registers, and counts the copies that come out wrong.

#include <string.h>

#include "work.h"

int main(void) {
  static char from[1024];
  static char to[sizeof from];
  volatile size_t size = sizeof from;  // Or the compiler would not call the library.
  long wrong = 0;
  memset(from, 'x', sizeof from);
  begin(NULL);
  while (!finished) {
    memcpy(to, from, size);
    wrong += memcmp(to, from, size) != 0;
  }
  printf("wrong=%ld\n", wrong);
  return 0;
}
