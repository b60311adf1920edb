#include "profile/pattern.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

bool matches_text(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace

bool matches_name(const std::string& pattern, const std::string& name, const std::string& short_name) {
  return matches_text(pattern, name) || pattern == short_name;
}

bool matches_name_or_its_end(const std::string& pattern, const std::string& name, const std::string& short_name) {
  return matches_text(pattern, name) || matches_text(pattern, short_name) || short_name.ends_with("::" + pattern) ||
         matches_text("*::" + pattern, short_name);
}

bool matches_path(std::string pattern, const std::string& path) {
  const int flags = FNM_PATHNAME | (contains(pattern, "/") ? FNM_LEADING_DIR : 0);
  if (pattern.ends_with('/')) pattern += '*';
  for (size_t start = 0; start < path.size(); start = std::min(path.find('/', start), path.size()) + 1) {
    if (path.substr(start) == pattern || fnmatch(pattern.c_str(), &path[start], flags) == 0) return true;
  }
  return false;
}

bool matches_module(const std::string& pattern, const Catalog::Module& module) {
  return matches_path(pattern, module.path) || matches_path(pattern + ".so*", module.path) ||
         matches_path(pattern + ".[0-9]*", module.path);
}

}  // namespace pmp
