// A link for one connection on the loopback interface, with a round trip and no more jitter than is asked for. It can
// also hold replies back and pass them on in bunches, and limit the speed. It prints its port.
// Usage: delay_line PORT ROUND_TRIP_US [JITTER_US [BUNCH_EVERY_US [KILOBITS_PER_SECOND]]]

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>

#include "work.h"

enum { kFrameSize = 1400, kPieceSize = 16384, kPieces = 4096, kBillion = 1000000000 };

struct Direction {
  int from;
  int to;
  unsigned sent;
  unsigned received;
  int64_t bunch_every;
  int64_t free_at;
  struct {
    int64_t due;
    ssize_t size;
    char bytes[kPieceSize];
  } pieces[kPieces];
};

static struct Direction directions[2];
static int64_t delay;
static int64_t jitter;
static int64_t byte_time;

static int64_t arrival_of(struct Direction* way, ssize_t size) {
  static unsigned seed = 1;
  const int64_t time = nanoseconds(CLOCK_MONOTONIC);
  way->free_at = (way->free_at > time ? way->free_at : time) + size * byte_time;
  const int64_t due = way->free_at + delay + rand_r(&seed) % (jitter + 1);
  return due + way->bunch_every - due % way->bunch_every;
}

/// Passes on what is due, and gives the time until the next is.
static int64_t deliver(struct Direction* way) {
  for (; way->sent != way->received; ++way->sent) {
    const unsigned at = way->sent % kPieces;
    const int64_t left = way->pieces[at].due - nanoseconds(CLOCK_MONOTONIC);
    if (left > 0) return left;
    if (way->pieces[at].size <= 0 || write(way->to, way->pieces[at].bytes, way->pieces[at].size) < 0) _exit(0);
  }
  return kBillion - 1;
}

static void relay(void) {
  struct pollfd ends[] = {{directions[0].from, POLLIN, 0}, {directions[1].from, POLLIN, 0}};
  while (1) {
    const int64_t first = deliver(&directions[0]);
    const int64_t second = deliver(&directions[1]);
    const struct timespec timeout = {0, first < second ? first : second};
    ppoll(ends, 2, &timeout, NULL);
    for (int i = 0; i < 2; ++i) {
      struct Direction* way = &directions[i];
      if (ends[i].revents == 0 || way->received - way->sent == kPieces) continue;
      const unsigned at = way->received++ % kPieces;
      way->pieces[at].size = read(way->from, way->pieces[at].bytes, byte_time > 0 ? kFrameSize : kPieceSize);
      way->pieces[at].due = arrival_of(way, way->pieces[at].size);
      if (way->pieces[at].size <= 0) ends[i].fd = -1;
    }
  }
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, &address, size) != 0 || listen(listener, 1) != 0 || getsockname(listener, &address, &size) != 0)
    return 1;
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  const int client = accept(listener, NULL, NULL);
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  address.sin_port = htons((uint16_t)number_in(argv[1]));
  if (connect(server, &address, size) != 0) return 1;
  const int on = 1;
  setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  prctl(PR_SET_TIMERSLACK, 1);
  directions[0].from = directions[1].to = client;
  directions[0].to = directions[1].from = server;
  delay = number_in(argv[2]) * 500;
  jitter = number_argument(argc, argv, 3, 0) * 1000;
  directions[0].bunch_every = 1;
  directions[1].bunch_every = 1 + number_argument(argc, argv, 4, 0) * 1000;
  byte_time = argc > 5 ? 8000000 / number_in(argv[5]) : 0;
  relay();
}
