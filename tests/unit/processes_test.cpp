// Command lines in a recording's facts.

#include "profile/processes.h"

#include <doctest/doctest.h>

#include <string>

namespace pmp {
namespace {

using namespace std::string_literals;

TEST_CASE("a command line is quoted where a shell would need it, and is harmless") {
  CHECK(recorded_form({1, "sh", "sh\0-c\0it's here\0\0\x1b[2J\0"s}).command == R"(sh -c 'it'\''s here' '' '\x1b[2J')");
  CHECK(recorded_form({1, "nginx", "nginx: worker\0\0\0\0"s}).command == "nginx: worker");
}

TEST_CASE("a long command line keeps the file that it works on") {
  std::string command = "/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus -quiet -MD deps.d";
  for (int i = 0; i < 300; ++i) command += " -I /opt/include" + std::to_string(i);
  command += " /home/builder/project/source/parser.cpp -dumpbase parser.cpp -o /tmp/ccA1b2C3.s";
  for (const size_t width : {30U, 60U, 1000U}) {
    const std::string brief = shorten_command(command, width);
    CHECK(brief.size() <= width);
    CHECK(brief.starts_with("cc1plus "));
    CHECK(contains(brief, "parser.cpp"));
  }
}

TEST_CASE("processes come back in their order, up to the limit") {
  Facts facts;
  const std::string command(kLongestCommand, 'x');
  for (int pid = 1; pid <= 5000; ++pid) add_process(facts, {pid, "a name", command});
  const std::vector<RecordedProcess> processes = processes_in(facts);
  CHECK(facts.all().size() == kMostProcessKeys);
  REQUIRE(processes.size() == 7 * kMostProcessKeys);
  CHECK(static_cast<size_t>(processes.back().pid) == processes.size());
  CHECK(processes.back().name == "a name");
  CHECK(processes.back().command == command);
}

TEST_CASE("damaged lines about processes are passed over") {
  Facts facts;
  facts.store("processes-0", "nonsense\n7 zz ls\n8 1b");
  const std::vector<RecordedProcess> processes = processes_in(facts);
  REQUIRE(processes.size() == 2);
  CHECK(processes[0].command == "ls");
  CHECK(processes[1].name == "\\x1b");
}

}  // namespace
}  // namespace pmp
