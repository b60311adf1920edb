#pragma once

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "base/text.h"
#include "profile/profile.h"

namespace pmp {

/// A simulated program with call stacks, phases and idle time.
struct MadeUpProgram {
  static constexpr Nanos kTick = 10 * kMillisecond;

  struct Work {
    std::string stack;  ///< Names from the root, with spaces between. Those that begin with `lib_` are in a library.
    double cores;       ///< What is left of one core is idle.
  };
  struct Stretch {
    size_t ticks;
    std::vector<Work> work;
  };

  std::vector<Stretch> stretches;
  /// Each piece of work, once drawn, goes on for this many ticks on average.
  double burst = 1;
  bool ends = false;

  Profile run(std::mt19937_64& random) const {
    CatalogBuilder builder;
    builder.thread(1, 1, "main");
    std::vector<Sample> samples;
    uint64_t tick = 0;
    for (const Stretch& stretch : stretches) {
      std::vector<Id> stacks;
      std::vector<double> chances;
      double idle = 1;
      for (const Work& work : stretch.work) {
        stacks.push_back(add_stack(builder, work.stack));
        chances.push_back(work.cores);
        idle -= work.cores;
      }
      chances.push_back(std::max(idle, 0.0));
      std::discrete_distribution<size_t> draw(chances.begin(), chances.end());
      size_t current = draw(random);
      for (const uint64_t end = tick + stretch.ticks; tick < end; ++tick) {
        if (std::bernoulli_distribution(1 / burst)(random)) current = draw(random);
        if (current < stacks.size())
          samples.push_back({tick, static_cast<Nanos>(tick) * kTick + kTick / 2, kTick, 0, 0, stacks[current]});
      }
    }
    Profile profile{"simulation", builder.catalog(), {}, false, static_cast<Nanos>(tick) * kTick, tick};
    if (ends) profile.facts.set(fact::kEnding, "exited");
    profile.replay = [samples](const Visitor& visitor) { std::ranges::for_each(samples, visitor.sample); };
    return profile;
  }

 private:
  static Id add_stack(CatalogBuilder& builder, std::string_view names) {
    Id stack = 0;
    for (const std::string_view name : split(names, ' ')) {
      const bool is_own = !name.starts_with("lib_");
      const Id module = builder.module({is_own ? "/home/me/app" : "/usr/lib/libc.so.6", "", is_own});
      const Id function = builder.function({std::string(name), "", module});
      stack = builder.node(stack, builder.location({module, 0, false, false, {{function}}}));
    }
    return stack;
  }
};

}  // namespace pmp
