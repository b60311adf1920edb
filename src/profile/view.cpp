#include "profile/view.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include <array>
#include "base/thread_choice.h"
#include "profile/intern.h"

namespace pmp {
namespace {

bool matches_name(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// "crc.c", "src/crc.c", "src/" and "*.c" all match /home/me/src/crc.c.
bool matches_path(std::string pattern, const std::string& path) {
  const int flags = FNM_PATHNAME | (contains(pattern, "/") ? FNM_LEADING_DIR : 0);
  if (pattern.ends_with('/')) pattern += '*';
  for (size_t start = 0; start < path.size(); start = std::min(path.find('/', start), path.size()) + 1) {
    if (path.substr(start) == pattern || fnmatch(pattern.c_str(), &path[start], flags) == 0) return true;
  }
  return false;
}

}  // namespace

std::string_view name_of(ViewOptions::By by) {
  constexpr std::array<std::string_view, 4> kNames{"function", "line", "file", "module"};
  return kNames[static_cast<size_t>(by)];
}

View::View(const Catalog& catalog, ViewOptions options)
    : catalog_(catalog), options_(std::move(options)), by_location_(catalog.locations.size()) {
  for (const Catalog::Thread& thread : catalog.threads) {
    admitted_threads_.push_back(is_chosen(options_.threads, thread.tid, thread.name) ? 1 : 0);
  }
}

bool View::matches(const std::vector<std::string>& patterns, const Catalog::Frame& frame) const {
  const Catalog::Function& function = catalog_.functions[frame.function];
  const std::string& module = catalog_.modules[function.module].path;
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return matches_name(pattern, function.name) || matches_path(pattern, catalog_.files[frame.file]) ||
           matches_path(pattern, module) || matches_path(pattern + ".so*", module) ||
           matches_path(pattern + ".[0-9]*", module);
  });
}

Label View::label_of(const Catalog::Frame& frame) const {
  const Catalog::Function& function = catalog_.functions[frame.function];
  const std::string module = catalog_.module_name(function.module);
  const std::string& file = catalog_.files[frame.file];
  switch (options_.by) {
    case ViewOptions::By::module: return {module.empty() ? "[unknown]" : module, module};
    case ViewOptions::By::file:
      if (file.empty()) return {fmt::format("[{}]", module.empty() ? "unknown" : module), module};
      return {std::string(base_name(file)), module, file};
    case ViewOptions::By::line:
      if (file.empty() || frame.line == 0) return {function.name, module, "", 0, function.name, function.named};
      return {fmt::format("{}:{}", base_name(file), frame.line), module, file, frame.line, function.name};
    default: return {function.name, module, catalog_.files[function.file], function.line, "", function.named};
  }
}

Id View::id_of(Label label) {
  auto key = options_.by_name_only ? std::tuple(label.name, std::string(), std::string(), std::string())
                                   : std::tuple(label.name, label.module, label.file, label.function);
  return intern(index_, std::move(key), labels_, std::move(label));
}

const std::vector<Step>& View::steps_at(Id location) {
  std::optional<std::vector<Step>>& steps = by_location_[location];
  if (steps) return *steps;
  steps.emplace();
  const std::vector<Catalog::Frame>& frames = catalog_.locations[location].frames;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    const bool included =
        (options_.include.empty() || matches(options_.include, *frame)) && !matches(options_.exclude, *frame);
    if (included) steps->push_back({id_of(label_of(*frame)), *frame});
  }
  return *steps;
}

std::vector<Step> View::steps(Id stack) {
  // A call within a file or a module is no step in such a view.
  const bool coarse = options_.by == ViewOptions::By::file || options_.by == ViewOptions::By::module;
  std::vector<Step> steps;
  for (const Id location : catalog_.locations_of(stack)) {
    for (const Step& step : steps_at(location)) {
      if (coarse && !steps.empty() && steps.back().label == step.label) steps.pop_back();
      steps.push_back(step);
    }
  }
  if (steps.empty()) steps.push_back({id_of({std::string(kNothingIncluded)})});
  return steps;
}

std::vector<Id> View::path(Id stack) {
  std::vector<Id> path;
  for (const Step& step : steps(stack)) path.push_back(step.label);
  return path;
}

}  // namespace pmp
