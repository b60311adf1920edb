// To be preloaded into gdbserver 13, which listens on every interface whatever host it is given.

#include <netinet/in.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/// The programs that gdbserver starts are not to have this library.
__attribute__((constructor)) static void go_no_further(void) { unsetenv("LD_PRELOAD"); }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
int bind(int descriptor, const struct sockaddr* address, socklen_t size) {
  if (address->sa_family != AF_INET) return (int)syscall(SYS_bind, descriptor, address, size);
  struct sockaddr_in narrow = *(const struct sockaddr_in*)address;
  narrow.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return (int)syscall(SYS_bind, descriptor, &narrow, sizeof narrow);
}
