#pragma once

#include <memory>

#include "profile/profile.h"
#include "profile/recording_format.h"

namespace pmp {

/// Opens as much of a recording as is whole. Throws if that is nothing, or if the version is a later one.
Profile read_recording(const std::shared_ptr<const recording::Storage>& storage, const std::string& source);
/// From a file, or from standard input for "-".
Profile open_recording(const std::string& path);
std::vector<Profile> open_recordings(const std::vector<std::string>& paths);

}  // namespace pmp
