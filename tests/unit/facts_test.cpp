#include "run/facts.h"

#include <doctest/doctest.h>

#include <set>

namespace pmp {

TEST_CASE("no two facts have the same key") {
  std::set<std::string_view> keys;
#define FACT(name, Type, key, rule) CHECK_MESSAGE(keys.insert(key).second, key);
#include "run/facts.def"
#undef FACT
}

TEST_CASE("merging keeps what any run says of real-time threads, the stop method and a failure") {
  Facts first;
  first.include(fact::kRealTime, "control (priority 50)");
  first.set(fact::kStopMethod, StopMethod::batch);
  first.set(fact::kStopReason, Remark::as_asked);
  Facts second;
  second.set(fact::kStopMethod, StopMethod::thread);
  second.set(fact::kFailure, "the link failed");

  const Facts merged = Facts::merge({&first, &second, &first});
  CHECK(merged.list(fact::kRealTime) == std::vector<std::string>{"control (priority 50)"});
  CHECK(merged.name(fact::kStopMethod) == "batch, thread");
  CHECK(merged.is(fact::kStopMethod, StopMethod::thread));
  CHECK(merged.encoded(fact::kStopReason) == std::vector<std::string>{"as_asked"});
  CHECK(merged.text(fact::kFailure) == "the link failed");
}

TEST_CASE("each rule for merging") {
  Facts first;
  Facts second;
  for (const NumberFact each : {fact::kPid, fact::kRateMillihertz, fact::kLost, fact::kLowestKilohertz,
                                fact::kHighestKilohertz, fact::kLinkBytes}) {
    first.set(each, 5);
    second.set(each, 7);
  }
  first.set(fact::kKind, TargetKind::remote);
  const Facts none;

  const Facts merged = Facts::merge({&first, &second});
  CHECK_FALSE(merged.has(fact::kPid));
  CHECK_FALSE(merged.has(fact::kRateMillihertz));
  CHECK(Facts::merge({&first, &first}).number(fact::kRateMillihertz) == 5);
  CHECK(merged.number(fact::kLost) == 12);
  CHECK(merged.number(fact::kLowestKilohertz) == 5);
  CHECK(merged.number(fact::kHighestKilohertz) == 7);
  CHECK(merged.number(fact::kLinkBytes) == 12);
  CHECK(merged.has(fact::kHasRemoteRuns));

  const Facts again = Facts::merge({&merged, &none});
  CHECK(again.number(fact::kRuns) == 3);
  CHECK(again.number(fact::kLowestKilohertz) == 5);
  CHECK_FALSE(again.has(fact::kLinkBytes));
}

TEST_CASE("a remark keeps its details apart, whatever is in them") {
  const auto decoded = Remark::decode(Remark(Remark::other_build, {"a|b c", "", "d"}).encode());
  CHECK(decoded == Remark(Remark::other_build, {"a\\x7cb c", "", "d"}));
  CHECK_FALSE(Remark::decode("as asked"));
}

}  // namespace pmp
