#pragma once

#include <memory>

#include "profile/profile.h"
#include "profile/recording_format.h"

namespace pmp {

/// Opens as much of a recording as is whole. Throws if that is nothing, or if the version is a later one.
Profile read_recording(const std::shared_ptr<const recording::Storage>& storage, const std::string& source);

/// Gives a sink for a RecordingWriter that reads along: it keeps the catalog and facts of `profile` up to date, and
/// shows `visitor` each sample and stop once.
std::function<void(ByteView)> follow_recording(Profile& profile, Visitor visitor);

}  // namespace pmp
