#pragma once

#include <optional>
#include <string>

#include "pmp/arguments.h"
#include "profile/profile.h"

// Whether --exe is the target's program. The target may be a launcher, which has yet to exec that program.

namespace pmp {

/// At the start of a run. Throws if --exe is wrong. True if that can only be known at the end.
bool check_exe_at_start(const Arguments& arguments, const Target& target);
/// The problem, if --exe has turned out to be none of the programs that ran.
std::optional<std::string> check_exe_at_end(const Arguments& arguments, const Target& target, const Profile& profile);

}  // namespace pmp
