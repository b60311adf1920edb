// Its functions and its thread have names that would break a format or a terminal. The test renames the symbols.

#define _GNU_SOURCE
#include <pthread.h>

#include "work.h"

FRAME void odd_0(void) { SPIN(100000); }
FRAME void odd_1(void) { SPIN(100001); }
FRAME void odd_2(void) { SPIN(100002); }
FRAME void odd_3(void) { SPIN(100003); }
FRAME void odd_4(void) { SPIN(100004); }
FRAME void odd_5(void) { SPIN(100005); }
FRAME void odd_6(void) { SPIN(100006); }
FRAME void odd_7(void) { SPIN(100007); }

int main(void) {
  pthread_setname_np(pthread_self(), "\033[2J\";</b>\xff 7");
  begin(NULL);
  while (!finished) odd_0(), odd_1(), odd_2(), odd_3(), odd_4(), odd_5(), odd_6(), odd_7();
  return 0;
}
