// Keeps a board up without using it.

#include <unistd.h>

int main(void) { return pause(); }
