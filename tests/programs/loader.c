// Loads, runs and unloads two libraries by turns. They come to lie at the same address.

#include <dlfcn.h>

#include "work.h"

static void* last_address;
static long reused;

static inline __attribute__((always_inline)) void use(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void* function = dlsym(library, "run_plugin");
  reused += function == last_address;
  last_address = function;
  ((void (*)(void))function)();
  dlclose(library);
}

FRAME static void use_first(const char* path) { use(path); }
FRAME static void use_second(const char* path) { use(path); }

int main(int argc, char** argv) {
  begin(NULL);
  while (!finished && argc > 2) {
    use_first(argv[1]);
    use_second(argv[2]);
  }
  printf("reused=%ld\n", reused);
  return 0;
}
