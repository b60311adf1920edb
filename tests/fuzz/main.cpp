// The entry for libFuzzer. PMP_PARSER chooses the parser, and its seeds go into the directory that is named last.
// Without PMP_PARSER, it lists the parsers. PMP_CPU_SECONDS ends the run after that much CPU time.

#include <fmt/core.h>

#include <csignal>
#include <ctime>

#include "base/output_file.h"
#include "fuzz/parsers.h"

namespace {

const pmp::Parser* chosen = nullptr;

/// libFuzzer's own limit is on wall time. It takes SIGUSR1 as a request to finish.
void finish_after_cpu_seconds(long seconds) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGUSR1;
  timer_t timer{};
  const itimerspec when{{}, {seconds, 0}};
  if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) != 0 || timer_settime(timer, 0, &when, nullptr) != 0)
    pmp::fail("can't set a timer on CPU time");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer sets these.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* name = std::getenv("PMP_PARSER");
  if (name == nullptr) {
    for (const pmp::Parser& parser : pmp::all_parsers()) fmt::print("{}\n", parser.name);
    std::exit(0);
  }
  chosen = &pmp::parser_named(name);
  if (const char* seconds = std::getenv("PMP_CPU_SECONDS")) finish_after_cpu_seconds(std::stol(seconds));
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
  chosen->accepts({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
