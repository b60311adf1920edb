#pragma once

#include <vector>

#include "profile/profile.h"

namespace pmp {

/// Throws unless all are of the same mode: CPU time and wall time don't add up.
void require_same_mode(const std::vector<const Profile*>& profiles);

/// The runs one after the other. Each sample keeps its weight, so a longer run counts for more whatever its rate.
Profile merge_profiles(std::vector<Profile> profiles);

}  // namespace pmp
