#include <doctest/doctest.h>

#include "feedback/fingerprints.h"
#include "feedback/flow.h"
#include "feedback/sha256.h"

namespace pmp {

TEST_CASE("a block that got no sample has the count of its neighbours") {
  constexpr size_t kOut = FlowGraph::kOutside;
  // An entry, two arms of which the short one was never hit, and their join.
  const Frequencies found = estimate_frequencies(
      {{{40, 400}, {40, 200}, {1, 0}, {40, 400}}, {{kOut, 0}, {0, 1}, {0, 2}, {1, 3}, {2, 3}, {3, kOut}}});
  CHECK(found.entry == doctest::Approx(10).epsilon(0.1));
  CHECK(found.blocks[1] == doctest::Approx(5).epsilon(0.15));
  CHECK(found.blocks[2] == doctest::Approx(5).epsilon(0.2));
}

TEST_CASE("a loop's rounds are not entries") {
  constexpr size_t kOut = FlowGraph::kOutside;
  const Frequencies found =
      estimate_frequencies({{{10, 10}, {10, 10000}, {10, 30}}, {{kOut, 0}, {0, 1}, {1, 1}, {1, 2}, {2, kOut}}});
  CHECK(found.entry == doctest::Approx(2).epsilon(0.2));
  CHECK(found.blocks[1] == doctest::Approx(1000).epsilon(0.05));
}

TEST_CASE("SHA-256 pads a message that nearly fills its block") {
  CHECK(sha256_of("") == "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  CHECK(sha256_of("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq") ==
        "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
}

TEST_CASE("comments and spaces are no part of a fingerprint, but literals are") {
  CHECK(essential_lines("a = 1; // one\r\nb /* two\n*/ = \"x // \\\" y\";") ==
        std::vector<std::string>{"a=1;", "b", "=\"x // \\\" y\";"});
}

}  // namespace pmp
