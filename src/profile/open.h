#pragma once

#include <string>
#include <vector>

#include "profile/import/import.h"

namespace pmp {

/// A recording or an import, from a file or from standard input for "-".
Profile open_recording(const std::string& path, Counts counts);
std::vector<Profile> open_recordings(const std::vector<std::string>& paths, Counts counts);

}  // namespace pmp
