// The entry for libFuzzer. PMP_PARSER chooses the parser, and its seeds go into the directory that is named last.
// Without PMP_PARSER, it lists the parsers. PMP_CPU_SECONDS ends the run after that much CPU time.

#include <fmt/format.h>

#include <csignal>
#include <ctime>

#include "base/error.h"
#include "base/output_file.h"
#include "fuzz/parsers.h"

namespace {

const pmp::Parser* chosen = nullptr;

/// Sends a signal after some CPU time. libFuzzer's own limits are on wall time, which a busy machine uses up.
class CpuAlarm {
 public:
  explicit CpuAlarm(int signal) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = signal;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer_) != 0) pmp::fail("can't make a timer on CPU time");
  }

  void set(time_t seconds) const {
    const itimerspec when{{}, {seconds, 0}};
    timer_settime(timer_, 0, &when, nullptr);
  }

 private:
  timer_t timer_{};
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer sets these.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* name = std::getenv("PMP_PARSER");
  if (name == nullptr) {
    for (const pmp::Parser& parser : pmp::all_parsers()) fmt::print("{}\n", parser.name);
    std::exit(0);
  }
  chosen = &pmp::parser_named(name);
  // libFuzzer takes SIGUSR1 as a request to finish.
  if (const char* seconds = std::getenv("PMP_CPU_SECONDS")) CpuAlarm(SIGUSR1).set(std::stol(seconds));
  const std::string corpus = (*argv)[*argc - 1];
  int number = 0;
  for (const pmp::Bytes& seed : pmp::is_directory(corpus) ? chosen->seeds() : std::vector<pmp::Bytes>()) {
    pmp::OutputFile file(fmt::format("{}/seed-{}", corpus, ++number));
    file.write(seed);
    file.commit();
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr time_t kHang = 20;
  static const CpuAlarm watchdog(SIGABRT);
  watchdog.set(kHang);
  chosen->accepts({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
