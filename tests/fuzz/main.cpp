// The entry for libFuzzer. PMP_PARSER chooses the parser, and its seeds go into the directory that is named last.
// Without PMP_PARSER, it lists the parsers.

#include <fmt/core.h>

#include "base/output_file.h"
#include "fuzz/parsers.h"

namespace {

const pmp::Parser* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter): libFuzzer sets these.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const char* name = std::getenv("PMP_PARSER");
  if (name == nullptr) {
    for (const pmp::Parser& parser : pmp::all_parsers()) fmt::print("{}\n", parser.name);
    std::exit(0);
  }
  chosen = &pmp::parser_named(name);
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
