// Does all its work before main, as a program with costly static constructors does.

__attribute__((constructor)) static void before_main(void) {
  for (volatile unsigned long turns = 0;; ++turns) continue;
}

int main(void) { return 0; }
