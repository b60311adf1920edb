// Busy in libc and libm, which on armhf and riscv64 have next to no unwind tables. Usage: library_calls [ROUNDS]

#include <math.h>
#include <regex.h>
#include <string.h>

#include "work.h"

enum { kCount = 24 };

static double values[kCount];

FRAME static int compare(const void* first, const void* second) {
  return (*(const double*)first > *(const double*)second) - (*(const double*)first < *(const double*)second);
}

FRAME static void compute(long round) {
  for (int i = 0; i < kCount; ++i) {
    const double x = (double)(round % 97 + i) + 0.5;
    values[i] = sin(x * 1e3) + pow(x, 1.37) + log(x) * exp(1 / x) + atan2(x, 3) + fmod(x, 1.3) + tgamma(1 + 1 / x);
  }
}

FRAME static int print_and_match(const regex_t* pattern, int index) {
  char* text = malloc(64 + (size_t)index * 40);
  snprintf(text, 64, "%.9g value %d %s", values[index], index, "of many");
  values[index] = strtod(text, NULL);
  regmatch_t parts[3];
  const int found = regexec(pattern, text, 3, parts, 0) == 0 && strstr(text, "many") != NULL;
  free(text);
  return found;
}

int main(int argc, char** argv) {
  const long rounds = number_argument(argc, argv, 1, -1);
  regex_t pattern;
  int found = 0;
  regcomp(&pattern, "([0-9]+) val(ue|id)", REG_EXTENDED);
  begin(NULL);
  for (long round = 0; round != rounds && !finished; ++round) {
    compute(round);
    qsort(values, kCount, sizeof values[0], compare);
    found = print_and_match(&pattern, (int)(round % kCount));
  }
  regfree(&pattern);
  return !found;
}
