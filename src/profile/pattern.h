#pragma once

#include <string>

#include "profile/catalog.h"

// The patterns of --include, --exclude, --own-code and --focus. `*`, `?` and `[...]` are wildcards.

namespace pmp {

/// By its full name, or exactly by its short one.
bool matches_name(const std::string& pattern, const std::string& name, const std::string& short_name);
/// The same, and also by the end of the short name: "update" and "Registry::up*" match `gw::Registry::update`.
bool matches_name_or_its_end(const std::string& pattern, const std::string& name, const std::string& short_name);
/// "crc.c", "src/crc.c", "src/" and "*.c" all match /home/me/src/crc.c.
bool matches_path(std::string pattern, const std::string& path);
/// The same, and "libz" matches /lib/libz.so.1.
bool matches_module(const std::string& pattern, const Catalog::Module& module);

}  // namespace pmp
