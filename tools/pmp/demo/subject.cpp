#include "pmp/demo/subject.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <new>
#include <numeric>
#include <thread>

#include "base/error.h"
#include "base/file.h"
#include "work.h"

// The linker exports this namespace, so that its functions have names in a stripped pmp too.
namespace subject {

using pmp::Nanos;
using pmp::Subject;

struct Task {
  std::string_view name;
  void (*run)(long amount);
  long amount;
};

struct Work {
  std::vector<Task> tasks;
  Subject::Ledger* ledger = nullptr;
  /// Until the thread has used this much CPU time it runs only the first task, and from then on only the others.
  Nanos start_up = 0;
  bool shares_lock = false;
  int begun = -1;  ///< A pipe, to be closed.
};

constexpr long kRounds = 4000;

FRAME void checksum(long amount) { SPIN(amount * kRounds); }
FRAME void parse_frame(long amount) { SPIN(amount * kRounds); }
FRAME void log_line(long amount) { SPIN(amount * kRounds); }
FRAME void filter(long amount) { SPIN(amount * kRounds); }
FRAME void encode(long amount) { SPIN(amount * kRounds); }
FRAME void render(long amount) { SPIN(amount * kRounds); }
FRAME void validate(long amount) { SPIN(amount * kRounds); }
FRAME void route(long amount) { SPIN(amount * kRounds); }

FRAME void load_settings(long amount) { SPIN(amount * kRounds); }
FRAME void copy_bytes(long amount) { SPIN(amount * kRounds); }

FRAME void build_reply(long amount) {
  SPIN(amount * kRounds);
  copy_bytes(4 * amount);
}

FRAME void handle_request(long amount) {
  SPIN(amount * kRounds);
  checksum(5 * amount);
  build_reply(amount * 3 / 2);
}

FRAME void save_log(long amount) {
  SPIN(amount * kRounds);
  copy_bytes(3 * amount);
}

FRAME void wait_for_sensor(long microseconds) { usleep(static_cast<useconds_t>(microseconds)); }

FRAME void job(long /*amount*/) {
  while (pmp::now() % Subject::kPeriod < Subject::kPeriod / 10) SPIN(300);
}

FRAME void other_work(long /*amount*/) {
  while (pmp::now() % Subject::kPeriod >= Subject::kPeriod / 10) SPIN(300);
}

std::mutex table_lock;
std::atomic<Nanos> waiting_since = pmp::kNever;

FRAME void read_setpoint(long /*amount*/) {
  waiting_since = pmp::now();
  const std::scoped_lock lock(table_lock);
  waiting_since = pmp::kNever;
}

void note_release(Nanos taken_at, std::atomic<Nanos>& waited) {
  waited += std::max<Nanos>(pmp::now() - std::max<Nanos>(taken_at, waiting_since), 0);
}

FRAME void write_to_bus(std::atomic<Nanos>& waited) {
  const std::scoped_lock lock(table_lock);
  const Nanos taken_at = pmp::now();
  usleep(6000);
  note_release(taken_at, waited);
}

FRAME void sort_table(std::atomic<Nanos>& waited) {
  const std::scoped_lock lock(table_lock);
  const Nanos taken_at = pmp::now();
  while (pmp::now() < taken_at + 8 * pmp::kMillisecond) SPIN(kRounds);
  note_release(taken_at, waited);
}

FRAME void start_holder(const char* name, void (*hold)(std::atomic<Nanos>&), std::atomic<Nanos>& waited,
                        useconds_t pause) {
  std::thread([=, &waited] {
    prctl(PR_SET_NAME, name);
    for (;; usleep(pause)) hold(waited);
  }).detach();
}

FRAME void poll_inputs(Subject::Ledger& ledger) {
  for (Nanos last = pmp::now();;) {
    const Nanos time = pmp::now();
    if (time - last > Subject::kDeadline) {
      ++ledger.late_rounds;
      ledger.late_time += time - last;
    }
    last = time;
  }
}

FRAME void* main_loop(void* argument) {
  const Work& work = *static_cast<const Work*>(argument);
  if (work.shares_lock) {
    start_holder("bus", write_to_bus, work.ledger->waited[0], 11'000);
    start_holder("cleaner", sort_table, work.ledger->waited[1], 67'000);
  }
  prctl(PR_SET_NAME, Subject::kThread.data());
  close(work.begun);
  if (work.tasks.empty()) poll_inputs(*work.ledger);
  Nanos cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
  Nanos wall = pmp::now();
  for (size_t i = 0;; i = (i + 1) % work.tasks.size()) {
    if (work.start_up > 0) i = cpu < work.start_up ? 0 : std::max<size_t>(i, 1);
    work.tasks[i].run(work.tasks[i].amount);
    const Nanos cpu_before = std::exchange(cpu, nanoseconds(CLOCK_THREAD_CPUTIME_ID));
    const Nanos wall_before = std::exchange(wall, pmp::now());
    work.ledger->cpu.at(i) += cpu - cpu_before;
    work.ledger->wall.at(i) += wall - wall_before;
  }
}

}  // namespace subject

namespace pmp {
namespace {

std::vector<subject::Task> tasks_of(Subject::Script script) {
  using namespace subject;
  const auto loop = [](long first, long second, long third) -> std::vector<Task> {
    return {{"checksum", checksum, first}, {"parse_frame", parse_frame, second}, {"log_line", log_line, third}};
  };
  switch (script) {
    case Subject::Script::control_loop: return loop(240, 120, 40);
    case Subject::Script::rare_task: return loop(260, 128, 12);
    case Subject::Script::periodic_job: return {{"job", job, 0}, {"other_work", other_work, 0}};
    case Subject::Script::slow_start:
      return {{"load_settings", load_settings, 200}, {"checksum", checksum, 280}, {"parse_frame", parse_frame, 120}};
    case Subject::Script::mostly_waiting:
      return {
          {"checksum", checksum, 600}, {"parse_frame", parse_frame, 200}, {"wait_for_sensor", wait_for_sensor, 15000}};
    case Subject::Script::equal_stages:
      return {{"checksum", checksum, 90}, {"parse_frame", parse_frame, 90},
              {"log_line", log_line, 90}, {"filter", filter, 90},
              {"encode", encode, 90},     {"render", render, 90},
              {"validate", validate, 90}, {"route", route, 90}};
    case Subject::Script::nested_calls: return {{"handle_request", handle_request, 20}, {"save_log", save_log, 35}};
    case Subject::Script::shared_lock:
      return {{"read_setpoint", read_setpoint, 0}, {"wait_for_sensor", wait_for_sensor, 2000}};
    case Subject::Script::deadline_loop: break;
  }
  return {};
}

void become_subject(subject::Work& work, int parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_PTRACER, parent);  // Under Yama, this lets a gdbserver that pmp has started attach.
  prctl(PR_SET_NAME, "pmp-demo");
  setsid();
  pthread_t thread{};
  if (getppid() == parent && pthread_create(&thread, nullptr, subject::main_loop, &work) == 0)
    pthread_join(thread, nullptr);
}

}  // namespace

Subject::Subject(Script script) {
  subject::Work work{tasks_of(script)};
  if (script == Script::slow_start) work.start_up = kStartUp;
  work.shares_lock = script == Script::shared_lock;
  for (const subject::Task& task : work.tasks) tasks_.push_back(task.name);
  void* page = mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  std::array<int, 2> ends{};
  if (page == MAP_FAILED || pipe(ends.data()) != 0) fail("cannot start the demo's process: {}", errno_text(errno));
  work.ledger = ledger_ = new (page) Ledger{};
  work.begun = ends[1];
  const int parent = getpid();
  child_.emplace([&] { become_subject(work, parent); }, "the demo's process");
  close(ends[1]);
  Fd(ends[0]).read_rest(1);
}

Subject::~Subject() {
  child_->kill();  // It has pmp's handler for SIGTERM.
  munmap(ledger_, sizeof(Ledger));
}

Subject::Notes Subject::notes() const {
  Notes notes{{}, {}, ledger_->late_rounds, ledger_->late_time};
  std::copy(ledger_->cpu.begin(), ledger_->cpu.end(), notes.cpu.begin());
  std::copy(ledger_->wall.begin(), ledger_->wall.end(), notes.wall.begin());
  std::copy(ledger_->waited.begin(), ledger_->waited.end(), notes.waited.begin());
  return notes;
}

Subject::Notes Subject::Notes::since(const Notes& earlier) const {
  Notes change{{}, {}, late_rounds - earlier.late_rounds, late_time - earlier.late_time};
  std::transform(cpu.begin(), cpu.end(), earlier.cpu.begin(), change.cpu.begin(), std::minus());
  std::transform(wall.begin(), wall.end(), earlier.wall.begin(), change.wall.begin(), std::minus());
  std::transform(waited.begin(), waited.end(), earlier.waited.begin(), change.waited.begin(), std::minus());
  return change;
}

double Subject::Notes::share(size_t task, bool of_wall_time) const {
  const auto& times = of_wall_time ? wall : cpu;
  return ratio(times.at(task), std::accumulate(times.begin(), times.end(), Nanos{0}));
}

}  // namespace pmp
