// Two lambdas in one function, of which the first takes three quarters of the time.

#include "work.h"

int main() {
  const auto larger = [](long rounds) __attribute__((noinline)) { SPIN(3 * rounds); };
  const auto smaller = [](long rounds) __attribute__((always_inline)) { SPIN(rounds); };
  begin(nullptr);
  while (finished == 0) {
    larger(100000);
    smaller(100000);
  }
}
