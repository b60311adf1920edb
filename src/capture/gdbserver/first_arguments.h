#pragma once

#include <map>
#include <utility>

#include "linux/proc_text.h"

namespace pmp {

/// The first arguments with which one thread has been seen to sleep, by the place of the call.
class FirstArguments {
 public:
  void add(const Sleep& sleep) {
    constexpr size_t kMostPlaces = 64;
    if (places_.size() == kMostPlaces && !places_.contains({sleep.pc, sleep.sp})) return;
    Place& place = places_.try_emplace({sleep.pc, sleep.sp}, Place{sleep.arguments[0]}).first->second;
    place.varies |= place.argument != sleep.arguments[0];
    ++place.sightings;
  }

  /// Whether the thread has often slept in this place, and never with another first argument.
  bool is_always_that_of(const Sleep& sleep) const {
    constexpr uint64_t kOften = 4;
    const auto place = places_.find({sleep.pc, sleep.sp});
    return place != places_.end() && !place->second.varies && place->second.sightings >= kOften &&
           place->second.argument == sleep.arguments[0];
  }

 private:
  struct Place {
    uint64_t argument = 0;
    uint64_t sightings = 0;
    bool varies = false;
  };

  std::map<std::pair<Address, Address>, Place> places_;
};

}  // namespace pmp
