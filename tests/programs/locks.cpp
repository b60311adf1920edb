// For each kind of lock, a thread that holds it for good and one that waits for it. Two more threads are in a deadlock,
// and two wait for work.

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

struct Account {
  int balance = 0;
  std::mutex mutex;
};

std::array<Account, 2> accounts;
pthread_mutex_t inheriting;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
std::mutex queue_mutex;
std::condition_variable work_arrived;
sem_t tickets;
pthread_barrier_t all_locked;

namespace {

/// Runs `first`, and `second` once all threads have done theirs.
template <typename First, typename Second>
void start(const char* name, First first, Second second) {
  std::thread([=] {
    pthread_setname_np(pthread_self(), name);
    first();
    pthread_barrier_wait(&all_locked);
    second();
  }).detach();
}

}  // namespace

int main() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&inheriting, &attributes);
  pthread_barrier_init(&all_locked, nullptr, 10);
  sem_init(&tickets, 0, 0);
  const auto nothing = [] {};
  start(
      "left", [] { accounts[0].mutex.lock(); }, [] { accounts[1].mutex.lock(); });
  start(
      "right", [] { accounts[1].mutex.lock(); }, [] { accounts[0].mutex.lock(); });
  start(
      "owner", [] { pthread_mutex_lock(&inheriting); }, pause);
  start("urgent", nothing, [] { pthread_mutex_lock(&inheriting); });
  start(
      "writer", [] { pthread_rwlock_wrlock(&table_lock); }, pause);
  start("reader", nothing, [] { pthread_rwlock_rdlock(&table_lock); });
  start("next_writer", nothing, [] { pthread_rwlock_wrlock(&table_lock); });
  start("idle", nothing, [] {
    std::unique_lock lock(queue_mutex);
    work_arrived.wait(lock, [] { return false; });
  });
  start("counter", nothing, [] { sem_wait(&tickets); });
  pthread_barrier_wait(&all_locked);
  std::puts("ready");
  std::fflush(stdout);
  pause();
}
