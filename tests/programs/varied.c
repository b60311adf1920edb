// Code of many shapes for single-stepping: switches, tail calls, variable and large frames, early returns that are
// shrink-wrapped, calls through pointers, calls that never return, and the C library.

#include <alloca.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

static volatile long sink;

KEEP static void consume(const void* data) { __asm__ volatile("" : : "r"(data) : "memory"); }

KEEP __attribute__((noreturn)) static void give_up(const char* why) {
  fputs(why, stderr);
  exit(1);
}

KEEP static long fibonacci(long n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KEEP static long early_return(long n) {
  if (n % 3 != 0) return n;
  return fibonacci(n % 7) * fibonacci(n % 5) + n;
}

KEEP static long tail_caller(long n) { return n % 2 ? early_return(n + 1) : fibonacci(n % 6); }

KEEP static long variable_frame(long n) {
  char* room = alloca((size_t)n + 8);
  memset(room, 1, (size_t)n + 8);
  consume(room);
  return room[n] + tail_caller(n);
}

KEEP static long large_frame(long n) {
  char room[100 << 10];
  room[n] = 3;
  consume(room);
  if (n < 0) give_up("negative");
  return room[n] + variable_frame(n);
}

KEEP static long sum(int count, ...) {
  va_list list;
  long total = 0;
  va_start(list, count);
  while (count-- > 0) total += early_return(va_arg(list, long));  // NOLINT(clang-analyzer-valist.Uninitialized)
  va_end(list);
  return total;
}

KEEP static long with_literals(long n) {
  return (long)(sin((double)n * 1.234567) * 98765.4321 + pow((double)n + 1, 0.7071));
}

KEEP static long interpret(const char* program) {
  long value = 1;
  for (;; ++program) {
    switch (*program) {
      case 'a': value += 3; break;
      case 'b': value = tail_caller(value % 50); break;
      case 'c': value ^= 0x1234567; break;
      case 'd': value = sum(3, value % 9, 6L, 9L); break;
      case 'e': value = large_frame(value % 40); break;
      case 'f': value = labs(with_literals(value % 11)); break;
      case 'g': value *= 5; break;
      case 'h': return value;
      default: give_up("unknown operation");
    }
  }
}

static int compare(const void* first, const void* second) { return (int)(*(const long*)first - *(const long*)second); }

static long (*const table[])(long) = {fibonacci, early_return, tail_caller, variable_frame};

KEEP static long through_pointer(long n) { return table[n % 4](n % 9); }

int main(int argc, char** argv) {
  enum { kCount = 16 };
  long values[kCount];
  (void)argv;
  for (long round = argc; round < 7; ++round) {
    for (long i = 0; i < kCount; ++i) values[i] = through_pointer(i + round) * 7 % 13;
    qsort(values, kCount, sizeof values[0], compare);
    char* text = malloc(100);
    snprintf(text, 100, "%ld %s %.3f", interpret(&"gggggabcdefgbadefh"[round]), "text", (double)values[9] / 7);
    sink = (long)strtod(text, NULL) + (long)strlen(text);
    free(text);
  }
  return 0;
}
