#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/view.h"

namespace pmp {

/// What a thread was doing in one sample, in the terms of the user's own code.
struct Doing {
  Label function;            ///< The innermost own function, or else the innermost of all.
  std::string place;         ///< The line that it was at: "gateway.cpp:50".
  std::string library_call;  ///< What it had called there, if anything.
  bool running = true;

  /// "running", "running in memcpy", "asleep in usleep".
  std::string state() const;
};

/// Works that out for the stacks of a profile.
class Doings {
 public:
  /// Of `options`, only what says which code is the user's counts.
  Doings(const Profile& profile, const ViewOptions& options);

  /// Valid as long as this object.
  const Doing& of(Id stack, bool running);
  /// The own functions on a stack, outermost first, or all of them if it has no own one.
  std::vector<Step> path_of(Id stack) { return view_.steps(stack); }
  const Label& label(Id id) const { return view_.labels()[id]; }

 private:
  const Catalog& catalog_;
  View view_;
  std::map<std::pair<Id, bool>, Doing> known_;
};

/// The key with the largest value. `weights` must not be empty.
template <typename Key, typename Weight>
const Key& heaviest_of(const std::map<Key, Weight>& weights) {
  return std::ranges::max_element(weights, {}, [](const auto& each) { return each.second; })->first;
}

}  // namespace pmp
