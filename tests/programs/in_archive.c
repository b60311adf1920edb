// Maps a library from the middle of a file, as Android does from an APK, and calls its entry point again and again.
// Usage: in_archive FILE OFFSET

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "work.h"

int main(int argc, char** argv) {
  enum { kPage = 4096, kRoom = 1 << 20 };
  const int archive = argc > 2 ? open(argv[1], O_RDONLY) : -1;
  const long start = number_argument(argc, argv, 2, 0);
  char* base = mmap(NULL, kRoom, PROT_READ, MAP_PRIVATE, archive, start);
  if (base == MAP_FAILED) return 1;
  const ElfW(Ehdr)* header = (void*)base;
  const ElfW(Phdr)* segments = (void*)(base + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if ((segments[i].p_flags & PF_X) != 0)
      mprotect(base + (segments[i].p_vaddr & -kPage), segments[i].p_filesz, PROT_READ | PROT_EXEC);
  }
  begin(NULL);
  while (!finished) ((void (*)(void))(base + header->e_entry))();
  return 0;
}
