// Writes large blocks to another process that drains them, and counts the writes that come back short.
// Usage: writer write|writev|sendmsg

#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "work.h"

static char data[1 << 20];

static ssize_t put(const char* call, int fd) {
  struct iovec halves[] = {{data, sizeof data / 2}, {data, sizeof data / 2}};
  const struct msghdr message = {.msg_iov = halves, .msg_iovlen = 2};
  if (strcmp(call, "sendmsg") == 0) return sendmsg(fd, &message, 0);
  return strcmp(call, "writev") == 0 ? writev(fd, halves, 2) : write(fd, data, sizeof data);
}

int main(int argc, char** argv) {
  int ends[2];
  long writes = 0;
  long short_writes = 0;
  if (argc != 2 || (strcmp(argv[1], "sendmsg") == 0 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) != 0)
    return 1;
  if (fork() == 0) {
    close(ends[1]);
    while (read(ends[0], data, 1 << 14) > 0) SPIN(5000);
    return 0;
  }
  begin(NULL);
  for (; !finished; ++writes) {
    SPIN(100000);
    short_writes += put(argv[1], ends[1]) != sizeof data && !finished;
  }
  printf("writes=%ld short_writes=%ld\n", writes, short_writes);
  return 0;
}
