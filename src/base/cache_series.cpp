#include "base/cache_series.h"

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/file.h"

namespace pmp {

CacheSeries::CacheSeries(std::string_view directory, std::string_view prefix)
    : directory_(cache_directory(directory)), prefix_(prefix) {}

std::vector<std::string> CacheSeries::paths(std::string_view ending) const {
  std::vector<std::string> found;
  DIR* listing = opendir(directory_.c_str());
  if (listing == nullptr) return found;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name.starts_with(prefix_) && name.ends_with(ending)) found.push_back(fmt::format("{}/{}", directory_, name));
  }
  closedir(listing);
  std::sort(found.begin(), found.end());
  return found;
}

std::string CacheSeries::add(std::string_view ending) const {
  constexpr size_t kKept = 10;
  if (directory_.empty()) return {};
  const std::vector<std::string> old = paths();
  for (size_t i = 0; i + kKept <= old.size(); ++i) unlink(old[i].c_str());
  const auto time = std::chrono::system_clock::now().time_since_epoch();
  return fmt::format("{}/{}{:020}{}", directory_, prefix_, time.count(), ending);
}

}  // namespace pmp
