#include "profile/view.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/thread_choice.h"
#include "names/short_name.h"
#include "profile/intern.h"
#include "profile/known_libraries.h"
#include "profile/pattern.h"

namespace pmp {

std::string_view name_of(ViewOptions::By by) {
  constexpr std::array<std::string_view, 9> kNames{"function", "line", "file",    "module",     "process",
                                                   "thread",   "pool", "syscall", "instruction"};
  return kNames[static_cast<size_t>(by)];
}

std::vector<std::string> shown_names(const std::vector<const Label*>& labels) {
  // By short name, and then by full name.
  std::map<std::string_view, std::map<std::string_view, std::string>> groups;
  for (const Label* label : labels) groups[label->short_name()][label->name] = label->short_name();
  for (auto& [common, group] : groups) {
    if (group.size() == 1) continue;
    std::vector<std::string_view> names;
    for (const auto& [name, shown] : group) names.push_back(name);
    const std::vector<std::string> different = tell_apart(names);
    for (size_t i = 0; i < names.size(); ++i) group[names[i]] = different[i];
  }
  std::vector<std::string> shown;
  shown.reserve(labels.size());
  for (const Label* label : labels) shown.push_back(groups[label->short_name()][label->name]);
  return shown;
}

View::View(const Catalog& catalog, ViewOptions options)
    : catalog_(catalog),
      options_(std::move(options)),
      own_code_(catalog, options_.own_code),
      by_location_(catalog.locations.size()) {
  for (const Catalog::Thread& thread : catalog.threads) {
    admitted_threads_.push_back(is_chosen(options_.threads, thread.tid, thread.name) ? 1 : 0);
  }
  for (const Id thread : options_.hidden_threads) admitted_threads_.at(thread) = 0;
  if (options_.focus.empty()) return;
  in_focus_.resize(catalog.nodes.size());
  for (size_t id = 1; id < in_focus_.size(); ++id) {
    const Catalog::Node& node = catalog.nodes[id];
    in_focus_[id] = in_focus_[node.parent] || std::ranges::any_of(steps_at(node.location), &Step::focused) ||
                    is_call_in_focus(catalog.locations[node.location]);
  }
}

bool View::is_call_in_focus(const Catalog::Location& location) const {
  return options_.by == ViewOptions::By::syscall && !location.call.empty() && !options_.focus.empty() &&
         matches_name(options_.focus, location.call, location.call);
}

bool View::matches(const std::vector<std::string>& patterns, const Catalog::Frame& frame) const {
  const Catalog::Function& function = catalog_.functions[frame.function];
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return matches_name(pattern, function.name, own_code_.short_name_of(frame.function)) ||
           matches_path(pattern, catalog_.files[frame.file]) ||
           matches_module(pattern, catalog_.modules[function.module]);
  });
}

bool View::matches_focus(const Catalog::Frame& frame) const {
  return !options_.focus.empty() && matches_name_or_its_end(options_.focus, catalog_.functions[frame.function].name,
                                                            own_code_.short_name_of(frame.function));
}

Label View::label_of(const Catalog::Frame& frame) {
  const Catalog::Function& function = catalog_.functions[frame.function];
  const std::string module = catalog_.module_name(function.module);
  const std::string& file = catalog_.files[frame.file];
  Label label;
  switch (options_.by) {
    case ViewOptions::By::module: return {module.empty() ? "[unknown]" : module, module};
    case ViewOptions::By::file:
      if (file.empty()) return {fmt::format("[{}]", module.empty() ? "unknown" : module), module};
      return {std::string(base_name(file)), module, file};
    case ViewOptions::By::line:
      label = file.empty() || frame.line == 0
                  ? Label{function.name, module, "", 0, function.name, function.named}
                  : Label{fmt::format("{}:{}", base_name(file), frame.line), module, file, frame.line, function.name};
      break;
    default: label = {function.name, module, catalog_.files[function.file], function.line, "", function.named};
  }
  label.short_function = own_code_.short_name_of(frame.function);
  return label;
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
    if (!included) continue;
    const Step step{id_of(label_of(*frame)), *frame, own_code_.is_own(frame->function), matches_focus(*frame)};
    labels_[step.label].own |= step.own;
    steps->push_back(step);
  }
  if (options_.by == ViewOptions::By::instruction && !steps->empty())
    *steps = {instruction_step(catalog_.locations[location], *steps)};
  return *steps;
}

Step View::instruction_step(const Catalog::Location& location, const std::vector<Step>& frames) {
  Step step = frames.back();
  const Label function = labels_[step.label];
  const Catalog::Listing* listing = catalog_.listing_of(location);
  const Catalog::Instruction* instruction = listing == nullptr ? nullptr : listing->at(location.address);
  const uint64_t address = instruction == nullptr ? location.address : instruction->address;
  Label label{fmt::format("{:#x}{}", address, instruction == nullptr ? "" : "  " + instruction->text), function.module,
              catalog_.files[step.frame.file], step.frame.line, function.name};
  label.short_function = function.short_function;
  label.address = address;
  label.own = step.own = std::ranges::any_of(frames, &Step::own);
  step.focused = std::ranges::any_of(frames, &Step::focused);
  // Imports and pmp's own frames have no address.
  if (location.address != 0) step.label = id_of(std::move(label));
  return step;
}

Step View::system_call_step(const Catalog::Location& leaf) {
  const std::string_view unnamed = leaf.at_syscall ? kSystemCall : kNoSystemCall;
  return {id_of({leaf.call.empty() ? std::string(unnamed) : leaf.call}), leaf.frames[0], false, is_call_in_focus(leaf)};
}

void View::drop_system_call_stubs(std::vector<Step>& steps) {
  const auto function_of = [this](const Step& step) -> const Catalog::Function& {
    return catalog_.functions[step.frame.function];
  };
  const auto is_stub = [&](const Step& step) {
    const Catalog::Function& function = function_of(step);
    return !step.own && !step.focused && (!function.named || is_system_call_stub(function.name));
  };
  if (steps.empty() || !is_stub(steps.back())) return;
  Step stub = steps.back();
  // On i386 the stub is in the vDSO.
  if (catalog_.modules[function_of(stub).module].path == "[vdso]" && steps.size() > 1 && !steps[steps.size() - 2].own)
    steps.pop_back();
  const Id module = function_of(steps.back()).module;
  const auto is_in_library = [&] { return !steps.empty() && function_of(steps.back()).module == module; };
  while (is_in_library() && is_stub(steps.back())) steps.pop_back();
  if (is_in_library() && !steps.back().own) return;
  stub.label = id_of({std::string(kSystemCall), catalog_.module_name(module)});
  steps.push_back(stub);
}

/// A call within a file or a module is no step in such a view.
void View::join_repeats(std::vector<Step>& steps) const {
  if (options_.by != ViewOptions::By::file && options_.by != ViewOptions::By::module) return;
  std::vector<Step> joined;
  for (Step step : steps) {
    if (!joined.empty() && joined.back().label == step.label) {
      step.own |= joined.back().own;
      step.focused |= joined.back().focused;
      joined.pop_back();
    }
    joined.push_back(step);
  }
  steps = std::move(joined);
}

std::vector<Step> View::all_steps(Id stack) {
  std::vector<Step> steps;
  for (const Id location : catalog_.locations_of(stack)) {
    // As a thread of its own, a handler is not called by what it has interrupted.
    if (catalog_.locations[location].starts_handler && (options_.split_threads || !options_.threads.empty()))
      steps.clear();
    const std::vector<Step>& more = steps_at(location);
    steps.insert(steps.end(), more.begin(), more.end());
  }
  const Id leaf = catalog_.nodes[stack].location;
  const bool by_code = options_.by == ViewOptions::By::function || options_.by == ViewOptions::By::line;
  if (options_.name_system_calls && by_code && !steps.empty() && catalog_.locations[leaf].at_syscall &&
      !steps_at(leaf).empty()) {
    drop_system_call_stubs(steps);
  }
  if (options_.by == ViewOptions::By::syscall) {
    // With a focus, the user's functions stay as the callers. A library's wrapper has the name of its call.
    const Step call = system_call_step(catalog_.locations[leaf]);
    const bool has_own_code = std::ranges::any_of(steps, &Step::own);
    std::erase_if(steps, [&](const Step& step) {
      return options_.focus.empty() || (!step.own && (call.focused || !step.focused) && (has_own_code || step.focused));
    });
    steps.push_back(call);
  }
  join_repeats(steps);
  if (steps.empty()) steps.push_back({id_of({std::string(kNothingIncluded)})});
  return steps;
}

std::vector<Step> View::steps(Id stack) {
  std::vector<Step> steps = all_steps(stack);
  if (options_.own && options_.by != ViewOptions::By::syscall && std::ranges::any_of(steps, &Step::own)) {
    std::erase_if(steps, [](const Step& step) { return !step.own; });
    join_repeats(steps);
  }
  return steps;
}

std::vector<Id> View::path(Id stack) {
  std::vector<Id> path;
  for (const Step& step : steps(stack)) path.push_back(step.label);
  return path;
}

OwnEnd View::own_end(Id stack) {
  const std::vector<Step> steps = all_steps(stack);
  const auto own = std::find_if(steps.rbegin(), steps.rend(), [](const Step& step) { return step.own; });
  if (own == steps.rend()) return {};
  return {*own, own == steps.rbegin() ? std::nullopt : std::optional(*std::prev(own))};
}

}  // namespace pmp
