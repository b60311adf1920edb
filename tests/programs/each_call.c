// Makes each kind of system call again and again, each in a thread of that name, and counts the results that differ
// from what the call gives with no profiler.
// Usage: each_call --list | each_call [--sandbox] NAME...
// With --sandbox, a seccomp filter kills the process for restart_syscall.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "work.h"

enum { kSize = 1 << 19, kRandomSize = 1 << 15, kNapNs = 200000 };
static const struct timespec kNap = {0, kNapNs};

/// What a call works on. Its thread has it to itself.
struct Case {
  int fd;
  int file;
  char* data;
  aio_context_t aio;
  struct io_uring_params ring;
  char* queues;
  struct io_uring_sqe* requests;
  long calls;
  long differed;
};

static void require(bool done, const char* what) {
  if (done) return;
  perror(what);
  _exit(2);
}

static int new_file(const char* data) {
  const int file = memfd_create("each_call", 0);
  require(file >= 0 && write(file, data, kSize) == kSize, "memfd");
  return file;
}

enum Peer { kDrains, kFeeds, kEchoes };

/// Starts a process at the other end of a pipe or a socket.
static void start_peer(enum Peer peer, int from, int to, char* data) {
  if (fork() != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  close(STDOUT_FILENO);
  while ((peer == kFeeds || read(from, data, 1 << 15) > 0) &&
         (peer == kDrains || write(to, data, peer == kFeeds ? 1 << 15 : 1) > 0))
    SPIN(3000);
  _exit(0);
}

static int socket_to(enum Peer peer, int type, char* data) {
  int ends[2];
  require(socketpair(AF_UNIX, type, 0, ends) == 0, "socketpair");
  start_peer(peer, ends[1], ends[1], data);
  return ends[0];
}

static void with_nothing(struct Case* c) { (void)c; }
static void with_files(struct Case* c) { c->fd = new_file(c->data), c->file = new_file(c->data); }
static void with_zeros(struct Case* c) { c->fd = open("/dev/zero", O_RDONLY); }
static void with_random(struct Case* c) { c->fd = open("/dev/urandom", O_RDONLY); }
static void with_epoll(struct Case* c) { c->fd = epoll_create1(0); }
static void with_reader(struct Case* c) {
  c->fd = socket_to(kDrains, SOCK_STREAM, c->data), c->file = new_file(c->data);
}
static void with_writer(struct Case* c) { c->fd = socket_to(kFeeds, SOCK_STREAM, c->data); }
static void with_datagrams(struct Case* c) { c->fd = socket_to(kFeeds, SOCK_DGRAM, c->data); }
static void with_aio(struct Case* c) { require(syscall(SYS_io_setup, 1, &c->aio) == 0, "io_setup"); }

static void with_pipe(struct Case* c) {
  int ends[2];
  require(pipe(ends) == 0, "pipe");
  start_peer(kDrains, ends[0], -1, c->data);
  c->fd = ends[1];
}

static void with_echo(struct Case* c) {
  int there[2];
  int back[2];
  require(pipe(there) == 0 && pipe(back) == 0, "pipe");
  start_peer(kEchoes, there[0], back[1], c->data);
  c->fd = there[1], c->file = back[0];
}

static void with_timeout(struct Case* c) {
  int ends[2];
  const struct timeval timeout = {0, 1000};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
              setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0,
          "socket");
  c->fd = ends[0];
}

static int semaphore = -1;
static void with_semaphore(struct Case* c) { c->fd = semaphore = semget(IPC_PRIVATE, 1, 0600); }

static void with_ring(struct Case* c) {
  c->fd = (int)syscall(SYS_io_uring_setup, 4, &c->ring);
  require(c->fd >= 0, "io_uring_setup");
  c->queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, c->fd, IORING_OFF_SQ_RING);
  c->requests = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, c->fd, IORING_OFF_SQES);
}

// Each of these is true if the call gave its usual result.

FRAME static bool do_file(struct Case* c) {
  return pwrite(c->fd, c->data, kSize, 0) == kSize && pread(c->file, c->data, kSize, 0) == kSize;
}
FRAME static bool do_mmap(struct Case* c) {
  struct stat status;
  void* pages = mmap(NULL, kSize, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, kSize) == 0 && fstat(c->fd, &status) == 0;
}
FRAME static bool do_pipe(struct Case* c) { return write(c->fd, c->data, 1) == 1 && read(c->file, c->data, 9) == 1; }

static bool not_early(int64_t start, int64_t length) { return nanoseconds(CLOCK_MONOTONIC) - start >= length; }

#define SLEEP(name, length, usual)                      \
  FRAME static bool do_##name(struct Case* c) {         \
    (void)c;                                            \
    const int64_t start = nanoseconds(CLOCK_MONOTONIC); \
    return (usual) && not_early(start, length);         \
  }

static bool failed_with(long result, int error) { return result == -1 && errno == error; }

static int sleep_until(int64_t time) {
  const struct timespec end = {time / 1000000000, time % 1000000000};
  return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

static long wait_for_no_signal(void) {
  sigset_t none;
  sigemptyset(&none);
  return sigtimedwait(&none, NULL, &kNap);
}

SLEEP(select, kNapNs, select(0, NULL, NULL, NULL, &(struct timeval){0, kNapNs / 1000}) == 0)
SLEEP(ppoll, kNapNs, ppoll(NULL, 0, &kNap, NULL) == 0)
SLEEP(poll, 1000000, poll(NULL, 0, 1) == 0)
SLEEP(nanosleep, kNapNs, nanosleep(&kNap, NULL) == 0)
SLEEP(sleep_until, kNapNs, sleep_until(start + kNapNs) == 0)
SLEEP(futex, kNapNs, failed_with(syscall(SYS_futex, &c->file, FUTEX_WAIT_PRIVATE, c->file, &kNap), ETIMEDOUT))
SLEEP(epoll_wait, 1000000, epoll_wait(c->fd, &(struct epoll_event){0}, 1, 1) == 0)
SLEEP(sigtimedwait, kNapNs, failed_with(wait_for_no_signal(), EAGAIN))
SLEEP(semtimedop, 0, failed_with(semtimedop(c->fd, &(struct sembuf){0, -1, 0}, 1, &kNap), EAGAIN))
SLEEP(recv_timeout, 0, failed_with(recv(c->fd, c->data, 1, 0), EAGAIN))
SLEEP(io_getevents, kNapNs, syscall(SYS_io_getevents, c->aio, 1, 1, c->data, &kNap) == 0)

// From version 2.41 on, glibc's getrandom() makes no system call.
FRAME static bool do_getrandom(struct Case* c) {
  return syscall(SYS_getrandom, c->data, kRandomSize, 0) == kRandomSize;
}
FRAME static bool do_urandom(struct Case* c) { return read(c->fd, c->data, kRandomSize) == kRandomSize; }
FRAME static bool do_zero(struct Case* c) { return read(c->fd, c->data, kSize) == kSize; }
FRAME static bool do_write(struct Case* c) { return write(c->fd, c->data, kSize) == kSize; }
FRAME static bool do_send(struct Case* c) { return send(c->fd, c->data, kSize, 0) == kSize; }
FRAME static bool do_waitall(struct Case* c) { return recv(c->fd, c->data, kSize, MSG_WAITALL) == kSize; }
FRAME static bool do_sendfile(struct Case* c) { return sendfile(c->fd, c->file, &(off_t){0}, kSize) == kSize; }

FRAME static bool do_sendmsg(struct Case* c) {
  struct iovec halves[] = {{c->data, kSize / 2}, {c->data, kSize / 2}};
  return sendmsg(c->fd, &(struct msghdr){.msg_iov = halves, .msg_iovlen = 2}, 0) == kSize;
}

FRAME static bool do_recvmmsg(struct Case* c) {
  struct iovec part = {c->data, 64};
  struct mmsghdr messages[16];
  for (int i = 0; i < 16; ++i) messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &part, .msg_iovlen = 1}};
  const bool whole = recvmmsg(c->fd, messages, 16, 0, NULL) == 16;
  // The kernel keeps the cause of a short count as the socket's error, and the next call would fail with that.
  int error;
  getsockopt(c->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  return whole;
}

FRAME static bool do_copy_range(struct Case* c) {
  return copy_file_range(c->file, &(off64_t){0}, c->fd, &(off64_t){0}, kSize, 0) == kSize;
}

/// It asks for more than there is, so its short count is not a stop's doing.
FRAME static bool do_to_the_end(struct Case* c) {
  return lseek(c->fd, 0, SEEK_SET) == 0 && sendfile(c->fd, c->file, &(off_t){kSize - 100}, kSize) == 100;
}

/// Any result is usual for this one.
FRAME static bool do_no_wait(struct Case* c) {
  return send(c->fd, c->data, kSize, MSG_DONTWAIT) > 0 || errno == EAGAIN;
}

FRAME static bool do_io_uring(struct Case* c) {
  static const int64_t timeout[] = {0, kNapNs};
  volatile unsigned* const submitted = (unsigned*)(c->queues + c->ring.sq_off.tail);
  volatile unsigned* const completed = (unsigned*)(c->queues + c->ring.cq_off.tail);
  c->requests[0] = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)timeout, .len = 1};
  __sync_fetch_and_add(submitted, 1);
  const bool whole =
      syscall(SYS_io_uring_enter, c->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1 && *completed == *submitted;
  while (*completed != *submitted) syscall(SYS_io_uring_enter, c->fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
  *(volatile unsigned*)(c->queues + c->ring.cq_off.head) = *completed;
  return whole;
}

static struct Kind {
  const char* name;
  void (*prepare)(struct Case*);
  bool (*call)(struct Case*);
  struct Case state;
  pthread_t thread;
} kinds[] = {
#define KIND(name, prepare) \
  { #name, prepare, do_##name }
    KIND(file, with_files),           KIND(mmap, with_files),           KIND(pipe, with_echo),
    KIND(select, with_nothing),       KIND(ppoll, with_nothing),        KIND(sleep_until, with_nothing),
    KIND(poll, with_nothing),         KIND(nanosleep, with_nothing),    KIND(futex, with_nothing),
    KIND(epoll_wait, with_epoll),     KIND(sigtimedwait, with_nothing), KIND(semtimedop, with_semaphore),
    KIND(recv_timeout, with_timeout), KIND(io_getevents, with_aio),     KIND(getrandom, with_nothing),
    KIND(urandom, with_random),       KIND(zero, with_zeros),           KIND(write, with_pipe),
    KIND(send, with_reader),          KIND(sendmsg, with_reader),       KIND(waitall, with_writer),
    KIND(recvmmsg, with_datagrams),   KIND(sendfile, with_reader),      KIND(copy_range, with_files),
    KIND(io_uring, with_ring),        KIND(to_the_end, with_files),     KIND(no_wait, with_reader),
};
enum { kKinds = sizeof kinds / sizeof *kinds };

FRAME static void compute(void) { SPIN(40000); }

static void* repeat(void* argument) {
  struct Kind* kind = argument;
  prctl(PR_SET_NAME, kind->name);
  for (; !finished; ++kind->state.calls) {
    compute();
    kind->state.differed += !kind->call(&kind->state);
  }
  return NULL;
}

static void enter_sandbox(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
          "seccomp");
}

int main(int argc, char** argv) {
  const char* option = argc > 1 ? argv[1] : "";
  sigset_t end;
  sigemptyset(&end);
  sigaddset(&end, SIGTERM);
  for (struct Kind* kind = kinds; kind < kinds + kKinds; ++kind) {
    if (strcmp(option, "--list") == 0) puts(kind->name);
    for (int i = 1; i < argc; ++i) {
      if (strcmp(argv[i], kind->name) != 0 || kind->state.data != NULL) continue;
      kind->state.data = calloc(1, kSize);
      kind->prepare(&kind->state);
    }
  }
  if (strcmp(option, "--list") == 0) return 0;
  if (strcmp(option, "--sandbox") == 0) enter_sandbox();
  // Only this thread takes the signal, so it interrupts none of the calls.
  sigset_t usual;
  sigprocmask(SIG_BLOCK, &end, &usual);
  for (struct Kind* kind = kinds; kind < kinds + kKinds; ++kind) {
    if (kind->state.data != NULL) pthread_create(&kind->thread, NULL, repeat, kind);
  }
  begin(NULL);
  while (!finished) sigsuspend(&usual);
  for (struct Kind* kind = kinds; kind < kinds + kKinds; ++kind) {
    if (kind->state.data == NULL) continue;
    pthread_join(kind->thread, NULL);
    printf("%s=%ld %s_differed=%ld ", kind->name, kind->state.calls, kind->name, kind->state.differed);
  }
  puts("");
  if (semaphore >= 0) semctl(semaphore, 0, IPC_RMID);
  return 0;
}
