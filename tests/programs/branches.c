// For profiles that compilers read: branches with known odds, an inlined function, and an indirect call.
// The tests know its lines by their comments. With the argument "choose", it calls only that.

#include "work.h"

// The asm keeps the compiler from moving the work of two branches in front of them.
#define CHURN(value) ((value) = ((value)*1664525U + 1013904223U) ^ ((value) >> 7U))
#define CHURN_4(value) (CHURN(value), CHURN(value), CHURN(value), CHURN(value))
#define WORK(value)                                      \
  (__extension__({                                       \
     __asm__ volatile("" : "+r"(value) : "i"(__LINE__)); \
   }),                                                   \
   CHURN_4(value), CHURN_4(value), CHURN_4(value))

static volatile unsigned often;
static volatile unsigned seldom;

static inline __attribute__((always_inline)) unsigned inner(unsigned round, unsigned value) {
  if (round % 256 < 32) {
    seldom = WORK(value);  // inner-seldom
  } else {
    often = WORK(value) + 1;  // inner-often
    often = value;
  }
  return value;
}

__attribute__((noinline)) unsigned choose(unsigned round, unsigned value) {
  WORK(value);  // choose-always
  if (round % 256 >= 32) {
    often = WORK(value) + 2;  // choose-often
    often = value;
  } else {
    seldom = WORK(value) + 3;  // choose-seldom
  }
  return inner(round / 256, value);  // choose-inlines
}

__attribute__((noinline)) unsigned repeat(unsigned times, unsigned value) {
  WORK(value);
  do {
    often = WORK(value);  // repeat-body
  } while (--times > 0);
  return value;
}

unsigned usual(unsigned value) { return WORK(value) + 4; }
unsigned rare(unsigned value) { return WORK(value) + 5; }
unsigned (*handlers[2])(unsigned) = {usual, rare};
static volatile unsigned four = 4;

int main(int argc, char** argv) {
  begin(NULL);
  unsigned value = 1;
  for (unsigned round = 0; argc > 1 && argv[1][0] == 'c' && !finished; round++) value = choose(round, value);
  for (unsigned round = 0; !finished; round++) {
    value = choose(round, value);               // main-calls
    value = handlers[round % 256 < 32](value);  // main-indirect
    value = repeat(four, WORK(value));
  }
  printf("value=%u\n", value);
  return 0;
}
