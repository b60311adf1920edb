#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "run/harm.h"
#include "run/kinds.h"
#include "run/remark.h"

namespace pmp {

/// What becomes of a fact when runs are merged.
enum class Merge : uint8_t {
  drop,     ///< It describes one run only.
  last,     ///< The value of the last run that has it.
  if_same,  ///< Kept if all runs have the same value.
  each,     ///< All the different values, one a line.
  sum,
  sum_if_all,  ///< The sum, if all runs have it.
  least,
  most,
  each_harm,  ///< The counts of each kind of Harm are added.
};

struct FactKey {
  std::string_view key;
  Merge merge;
};

/// The name of one thing that is known about a run apart from its samples. Its type says which members of Facts take
/// it.
template <typename Type>
struct Fact : FactKey {};

namespace fact {
// The types, besides Remark, Harm and the enums of kinds.h.
struct Number;
struct Flag;
struct Text;
struct List;

#define FACT(name, Type, key, rule) constexpr Fact<Type> name{{key, Merge::rule}};  // NOLINT(*-macro-parentheses)
#include "run/facts.def"
#undef FACT
}  // namespace fact

using NumberFact = Fact<fact::Number>;

/// The facts of one run, kept as a recording stores them: a number in decimal, and a list with one item a line.
class Facts {
 public:
  using Map = std::map<std::string, std::string, std::less<>>;

  bool has(FactKey fact) const { return values_.contains(fact.key); }
  void erase(FactKey fact) { values_.erase(std::string(fact.key)); }

  /// 0 if it is missing.
  int64_t number(NumberFact fact) const { return parse_integer<int64_t>(stored(fact)).value_or(0); }
  /// A number that can't be negative.
  uint64_t count(NumberFact fact) const { return parse_integer<uint64_t>(stored(fact)).value_or(0); }
  void set(NumberFact fact, int64_t value) { store(fact.key, std::to_string(value)); }
  /// Stops at the largest or smallest number, as a file may give any.
  void add(NumberFact fact, int64_t amount = 1);
  /// Widens the range that two facts hold to take in `value`.
  void widen(NumberFact low, NumberFact high, int64_t value);

  void set(Fact<fact::Flag> fact) { store(fact.key, "1"); }

  std::string text(Fact<fact::Text> fact) const { return std::string(stored(fact)); }
  void set(Fact<fact::Text> fact, std::string_view value) { store(fact.key, value); }

  std::vector<std::string> list(Fact<fact::List> fact) const { return lines(fact); }
  /// Adds to a list, unless the item is there or the list is long.
  void include(Fact<fact::List> fact, std::string_view item) { add_line(fact, item); }

  /// As Remark::encode() gives them.
  std::vector<std::string> encoded(Fact<Remark> fact) const { return lines(fact); }
  void set(Fact<Remark> fact, const Remark& remark) { store(fact.key, printable(remark.encode())); }
  void include(Fact<Remark> fact, const Remark& remark) { add_line(fact, remark.encode()); }

  /// In the order in which each kind first happened.
  std::vector<Harm> harms(Fact<Harm> fact) const;
  /// Adds to the count of its kind. Once the list is long, new kinds are counted with no thread and no call.
  void add(Fact<Harm> fact, Harm harm);

  /// Whether it has this value, in a merged recording perhaps among others.
  template <NamedEnum Enum>
  bool is(Fact<Enum> fact, Enum value) const {
    const std::vector<std::string_view> names = split(stored(fact), '\n');
    return std::find(names.begin(), names.end(), name_of(value)) != names.end();
  }
  /// How many different values it has.
  template <NamedEnum Enum>
  size_t alternatives(Fact<Enum> fact) const {
    return lines(fact).size();
  }
  /// For display.
  template <NamedEnum Enum>
  std::string name(Fact<Enum> fact) const {
    return join(lines(fact), ", ");
  }
  template <NamedEnum Enum>
  void set(Fact<Enum> fact, Enum value) {
    store(fact.key, name_of(value));
  }

  /// The facts of several runs together, each by its own rule.
  static Facts merge(const std::vector<const Facts*>& runs);

  /// Takes one fact from a part of this run that is still going on. `counted` is what was taken of it before.
  void update(FactKey fact, const Facts& part, const Facts& counted);
  /// Nothing for a key that this version does not know.
  static std::optional<FactKey> declared(std::string_view key);

  // For reading and writing recordings, which may have keys that this version does not know.
  const Map& all() const { return values_; }
  /// The values that differ from those in `earlier`, which is brought up to date.
  Map changes_since(Map& earlier) const;
  void store(std::string_view key, std::string_view value) { values_[std::string(key)] = value; }

 private:
  std::string_view stored(FactKey fact) const;
  std::vector<std::string> lines(FactKey fact) const;
  void add_line(FactKey fact, std::string_view item);
  void merge_fact(FactKey fact, const std::vector<const Facts*>& runs);

  Map values_;
};

}  // namespace pmp
