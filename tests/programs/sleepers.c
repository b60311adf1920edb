// A busy main thread, beside threads that sleep in the calls that a stop would break. It counts what goes wrong.

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "work.h"

static atomic_long interrupted, timeouts, short_writes, sigints;

static void count(long result) {
  interrupted += result < 0 && errno == EINTR;
  timeouts += result == 0 || (result < 0 && errno == EAGAIN);
}

FRAME static void* in_epoll(void* unused) {
  struct epoll_event event;
  pthread_setname_np(pthread_self(), "epoll");
  for (const int poller = epoll_create1(0); !finished;) count(epoll_wait(poller, &event, 1, 100));
  return unused;
}

FRAME static void* in_recv(void* unused) {
  int ends[2];
  char byte;
  const struct timeval timeout = {3600, 0};
  pthread_setname_np(pthread_self(), "recv");
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  while (!finished) count(recv(ends[0], &byte, 1, 0));
  return unused;
}

FRAME static void* in_sigwait(void* unused) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGINT);
  pthread_setname_np(pthread_self(), "sigwait");
  while (!finished) {
    const int signal = sigwaitinfo(&wanted, NULL);
    sigints += signal == SIGINT;
    count(signal);
  }
  return unused;
}

FRAME static void* in_write(void* unused) {
  static char data[1 << 20];
  int ends[2];
  pthread_setname_np(pthread_self(), "write");
  if (pipe(ends) != 0) return unused;
  while (!finished) short_writes += write(ends[1], data, sizeof data) != sizeof data;
  return unused;
}

FRAME static void busy(void) { SPIN(100000); }

int main(void) {
  void* (*const sleepers[])(void*) = {in_epoll, in_recv, in_sigwait, in_write};
  sigset_t blocked;
  sigfillset(&blocked);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  pthread_t thread;
  for (int i = 0; i < 4; ++i) pthread_create(&thread, NULL, sleepers[i], NULL);
  sigdelset(&blocked, SIGTERM);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  SPIN(20000000);
  begin(NULL);
  while (!finished) busy();
  printf("interrupted=%ld timeouts=%ld short_writes=%ld sigints=%ld\n", (long)interrupted, (long)timeouts,
         (long)short_writes, (long)sigints);
  return 0;
}
