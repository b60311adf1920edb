#include "report/model/stall_search.h"

#include <doctest/doctest.h>

#include <map>
#include <string>

namespace pmp {
namespace {

using Stalls = std::vector<std::pair<size_t, size_t>>;

std::string repeated(const std::string& part, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += part;
  return all;
}

/// The first and the end of each stall of a control loop, whose samples are one letter each:
///
///   .  in the sleep until its next cycle      L  waiting for a lock      =  still in the same sleep
///   r  in the sleep of a loop that retries    c  computing               h  in a helper of that function
///
/// A space is a tick that pmp missed.
Stalls stalls_in(const std::string& samples) {
  constexpr Nanos kTickInterval = 10 * kMillisecond;
  const std::vector<CodePiece> pieces{{},        {0, 1, 1}, {1, 2, 1}, {1, 2, 2}, {3, 3, 2, false, true},
                                      {1, 2, 3}, {5, 3, 3}, {1, 2, 4}, {7, 3, 4}, {7, 3, 5},
                                      {9, 4, 5}};
  const std::map<char, Id> piece_of{{'.', 2}, {'L', 4}, {'r', 6}, {'c', 8}, {'h', 10}};
  std::vector<Moment> moments;
  Nanos time = -kTickInterval;
  for (const char each : samples) {
    time += kTickInterval;
    if (each == ' ') continue;
    const Id piece = each == '=' ? moments.back().piece : piece_of.at(each);
    moments.push_back(
        {time, kTickInterval, piece, piece, each == 'c' || each == 'h', each == '=', true, moments.size()});
  }
  Stalls stalls;
  for (const Stretch& each : search_stalls(moments, pieces, static_cast<double>(moments.size()), kTickInterval))
    stalls.emplace_back(each.first, each.end);
  return stalls;
}

TEST_CASE("a loop that keeps waking from its usual sleep has no stall there, however its other waits are bunched") {
  CHECK(stalls_in(repeated("..L", 40) + repeated(".", 100) + repeated("..L", 40)).empty());
}

TEST_CASE("one sleep that is too long is a stall, also in the usual place") {
  CHECK(stalls_in(repeated("....c", 20) + ".=========" + repeated("c....", 20)) == Stalls{{100, 110}});
}

TEST_CASE("a long wait for a lock, a long computation and a loop of short sleeps are stalls") {
  const std::string cycling = repeated("....L.....c.........", 5);
  CHECK(stalls_in(cycling + "L=======" + cycling + "cccccccc" + cycling + "rrrrrrrr" + cycling) ==
        Stalls{{100, 108}, {208, 216}, {316, 324}});
}

TEST_CASE("a stall includes the samples at its ends that are in a callee") {
  const std::string cycling = repeated("..L..", 20);
  CHECK(stalls_in(cycling + "hcccccccccchc" + cycling) == Stalls{{100, 113}});
}

TEST_CASE("missed ticks are part of a stall only if the kernel's counters prove that the thread slept through them") {
  const std::string cycling = repeated("....L.....c.........", 5);
  const std::string missed = repeated(" ", 10);
  CHECK(stalls_in(cycling + "c" + missed + "c" + cycling).empty());
  CHECK(stalls_in(cycling + "L" + missed + "L" + cycling).empty());
  CHECK(stalls_in(cycling + "L" + missed + "=" + cycling) == Stalls{{100, 102}});
}

TEST_CASE("a thread that always waits or always computes has no stall") {
  CHECK(stalls_in("." + repeated("=", 300)).empty());
  CHECK(stalls_in(repeated("c", 300)).empty());
}

}  // namespace
}  // namespace pmp
