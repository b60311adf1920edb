// A link with a round trip and next to no jitter, for one connection on the loopback interface. It prints its port.
// Usage: delay_line PORT ROUND_TRIP_US

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>

#include "work.h"

enum { kPieceSize = 16384, kPieces = 4096, kBillion = 1000000000 };

struct Direction {
  int from;
  int to;
  unsigned sent;
  unsigned received;
  struct {
    int64_t due;
    ssize_t size;
    char bytes[kPieceSize];
  } pieces[kPieces];
};

static struct Direction directions[2];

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

static void relay(int64_t delay) {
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
      way->pieces[at].due = nanoseconds(CLOCK_MONOTONIC) + delay;
      way->pieces[at].size = read(way->from, way->pieces[at].bytes, kPieceSize);
      if (way->pieces[at].size <= 0) ends[i].fd = -1;
    }
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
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
  relay(number_in(argv[2]) * 500);
}
