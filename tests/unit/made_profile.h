#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace pmp {

/// A profile of samples that a test has made up, with ticks that are `slot` apart.
inline Profile made_profile(const Catalog& catalog, const std::vector<Sample>& samples, uint64_t ticks, Nanos slot) {
  return {"test", catalog, {}, false, static_cast<Nanos>(ticks) * slot, ticks, [samples](const Visitor& visitor) {
            for (const Sample& sample : samples) visitor.sample(sample);
          }};
}

}  // namespace pmp
