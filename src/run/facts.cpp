#include "run/facts.h"

#include <algorithm>
#include <array>
#include <utility>

namespace pmp {
namespace {

constexpr auto kAllFacts = std::to_array<FactKey>({
#define FACT(name, Type, key, rule) fact::name,
#include "run/facts.def"
#undef FACT
});

}  // namespace

std::string_view Facts::stored(FactKey fact) const {
  const auto found = values_.find(fact.key);
  return found == values_.end() ? std::string_view() : found->second;
}

std::vector<std::string> Facts::lines(FactKey fact) const {
  const std::vector<std::string_view> items = split(stored(fact), '\n');
  return {items.begin(), items.end()};
}

void Facts::add_line(FactKey fact, std::string_view item) {
  constexpr size_t kLongestList = 20;
  std::vector<std::string> items = lines(fact);
  const std::string line = printable(item);
  if (items.size() >= kLongestList || std::find(items.begin(), items.end(), line) != items.end()) return;
  items.push_back(line);
  store(fact.key, join(items, "\n"));
}

void Facts::add(NumberFact fact, int64_t amount) {
  int64_t sum = 0;
  if (__builtin_add_overflow(number(fact), amount, &sum)) sum = amount > 0 ? INT64_MAX : INT64_MIN;
  set(fact, sum);
}

std::vector<Harm> Facts::harms(Fact<Harm> fact) const {
  std::vector<Harm> all;
  for (const std::string_view line : split(stored(fact), '\n')) {
    if (auto harm = Harm::decode(line)) all.push_back(std::move(*harm));
  }
  return all;
}

void Facts::add(Fact<Harm> fact, Harm harm) {
  constexpr size_t kMostKinds = 50;
  std::vector<Harm> all = harms(fact);
  const auto find = [&] {
    return std::ranges::find_if(all, [&](const Harm& each) { return each.is_same_kind(harm); });
  };
  harm.thread = printable(harm.thread);
  if (find() == all.end() && all.size() >= kMostKinds) harm.thread = harm.call = "";
  if (const auto same = find(); same == all.end()) {
    all.push_back(harm);
  } else {
    same->count += std::min(harm.count, UINT64_MAX - same->count);
  }
  std::vector<std::string> encoded(all.size());
  std::ranges::transform(all, encoded.begin(), &Harm::encode);
  store(fact.key, join(encoded, "\n"));
}

void Facts::widen(NumberFact low, NumberFact high, int64_t value) {
  if (!has(low) || value < number(low)) set(low, value);
  if (!has(high) || value > number(high)) set(high, value);
}

void Facts::update(FactKey fact, const Facts& part, const Facts& counted) {
  const NumberFact numeric{fact};
  const int64_t value = part.number(numeric);
  switch (fact.merge) {
    case Merge::drop:
    case Merge::last:
    case Merge::if_same: store(fact.key, part.stored(fact)); break;
    case Merge::each:
      for (const std::string& line : part.lines(fact)) add_line(fact, line);
      break;
    case Merge::sum:
    case Merge::sum_if_all:
      add(numeric, value);
      add(numeric, -std::max(counted.number(numeric), -INT64_MAX));
      break;
    case Merge::each_harm:
      for (Harm harm : part.harms({fact})) {
        for (const Harm& earlier : counted.harms({fact}))
          harm.count -= earlier.is_same_kind(harm) ? std::min(earlier.count, harm.count) : 0;
        if (harm.count > 0) add(Fact<Harm>{fact}, harm);
      }
      break;
    case Merge::least: set(numeric, has(fact) ? std::min(number(numeric), value) : value); break;
    case Merge::most: set(numeric, has(fact) ? std::max(number(numeric), value) : value); break;
  }
}

void Facts::merge_fact(FactKey fact, const std::vector<const Facts*>& runs) {
  if (fact.merge == Merge::drop) return;
  for (const Facts* run : runs) {
    if (fact.merge == Merge::if_same && run->stored(fact) != runs[0]->stored(fact)) return erase(fact);
    if (fact.merge == Merge::sum_if_all && !run->has(fact)) return erase(fact);
    if (run->has(fact)) update(fact, *run, {});
  }
}

std::optional<FactKey> Facts::declared(std::string_view key) {
  const auto* const found = std::ranges::find(kAllFacts, key, &FactKey::key);
  return found == kAllFacts.end() ? std::nullopt : std::optional(*found);
}

Facts::Map Facts::changes_since(Map& earlier) const {
  Map changes;
  for (const auto& [key, value] : values_) {
    const auto [known, fresh] = earlier.try_emplace(key, value);
    if (fresh || std::exchange(known->second, value) != value) changes.emplace(key, value);
  }
  return changes;
}

Facts Facts::merge(const std::vector<const Facts*>& runs) {
  Facts merged;
  for (const FactKey& each : kAllFacts) merged.merge_fact(each, runs);
  // A run that is not itself a merged one has neither of these.
  for (const Facts* run : runs) {
    if (run->number(fact::kRuns) < 1) merged.add(fact::kRuns);
    if (run->is(fact::kKind, TargetKind::remote)) merged.set(fact::kHasRemoteRuns);
  }
  return merged;
}

}  // namespace pmp
