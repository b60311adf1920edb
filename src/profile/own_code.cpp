#include "profile/own_code.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "names/rust_symbol.h"
#include "names/short_name.h"
#include "profile/known_libraries.h"
#include "profile/pattern.h"

namespace pmp {
namespace {

bool has_sign(const std::string& pattern) { return pattern.starts_with('+') || pattern.starts_with('!'); }
std::string without_sign(const std::string& pattern) { return pattern.substr(has_sign(pattern) ? 1 : 0); }

/// The directory above a source file's own, which the parts of one project have in common. Empty if that is too near
/// the root to say anything.
std::string_view project_directory(std::string_view file) {
  const std::string_view directory = directory_name(directory_name(file));
  return std::ranges::count(directory, '/') >= 2 && directory.starts_with('/') ? directory : "";
}

}  // namespace

OwnCode::OwnCode(const Catalog& catalog, std::vector<std::string> patterns)
    : catalog_(catalog), patterns_(std::move(patterns)), functions_(catalog.functions.size()) {
  find_files();
  judge_functions();
  find_c_library_internals();
  judge_modules();
}

void OwnCode::find_files() {
  for (Id id = 0; id < functions_.size(); ++id) functions_[id].file = catalog_.files[catalog_.functions[id].file];
  for (const Catalog::Location& location : catalog_.locations) {
    for (const Catalog::Frame& frame : location.frames) {
      if (std::string& file = functions_[frame.function].file; file.empty()) file = catalog_.files[frame.file];
    }
  }
}

void OwnCode::judge_functions() {
  std::set<Id> go_modules;
  for (const Catalog::Function& function : catalog_.functions) {
    if (function.name == "runtime.goexit" || function.name == "runtime.main" || function.name == "runtime.goexit.abi0")
      go_modules.insert(function.module);
  }
  for (Id id = 0; id < functions_.size(); ++id) {
    const Catalog::Function& function = catalog_.functions[id];
    Known& known = functions_[id];
    const std::optional<std::string> lambda = known.file.empty() ? wrapped_lambda(function.name) : std::nullopt;
    known.short_name = lambda.value_or(short_name(function.name));
    known.library_function = is_library_function(id, go_modules.contains(function.module));
    const bool in_runtime = known.library_function || is_runtime_module(catalog_.modules[function.module].path);
    if (in_runtime && !contains(function.name, "::")) known.short_name = public_c_name(known.short_name);
  }
}

bool OwnCode::is_library_function(Id function, bool in_go) const {
  const Catalog::Function& described = catalog_.functions[function];
  const std::string& name = functions_[function].short_name;
  const std::string& file = functions_[function].file;
  if (name.ends_with("@plt") || is_library_source(file)) return true;
  if (in_go && (file.empty() || file.ends_with(".go") || file.ends_with(".s")))
    return described.named && is_go_runtime_name(described.name);
  if (is_rust_symbol(described.symbol) || file.ends_with(".rs"))
    return (file.empty() || file.starts_with("library/")) && is_rust_runtime_name(name);
  if (is_cpp_runtime_name(name)) return true;
  // A function with a source file of the user's is theirs, whatever it is called.
  return file.empty() && (is_header_library_name(name) || is_c_runtime_name(name));
}

/// In a static program, the C library's helpers have ordinary names. They give themselves away by being called only
/// from within functions such as malloc and printf.
void OwnCode::find_c_library_internals() {
  std::vector<bool> self_contained(functions_.size());
  for (Id id = 0; id < functions_.size(); ++id)
    self_contained[id] = functions_[id].library_function && is_self_contained_c_name(functions_[id].short_name);
  std::vector<bool> within(catalog_.nodes.size());
  std::vector<bool> seen_within(functions_.size());
  std::vector<bool> seen_outside(functions_.size());
  for (size_t id = 1; id < catalog_.nodes.size(); ++id) {
    const Catalog::Node& node = catalog_.nodes[id];
    const Catalog::Location& location = catalog_.locations[node.location];
    const Id function = location.frames.back().function;
    const std::string& name = functions_[function].short_name;
    // A signal's handler runs on top of anything.
    const bool below = within[node.parent] && !name.starts_with("__restore") && !contains(name, "sa_restorer") &&
                       catalog_.locations[catalog_.nodes[node.parent].location].module == location.module;
    (below ? seen_within : seen_outside)[function] = true;
    within[id] = below || self_contained[function];
  }
  for (Id id = 0; id < functions_.size(); ++id) {
    if (seen_within[id] && !seen_outside[id] && functions_[id].file.empty()) functions_[id].library_function = true;
  }
}

void OwnCode::judge_modules() {
  bool program_is_installed = false;
  std::set<std::string_view> program_stems;
  for (const Catalog::Module& module : catalog_.modules) {
    if (!module.executable) continue;
    program_is_installed |= is_system_path(module.path);
    program_stems.insert(module_stem(module.path));
  }
  std::vector<std::set<std::string_view>> projects(catalog_.modules.size());
  std::set<std::string_view> program_projects;
  for (Id id = 0; id < functions_.size(); ++id) {
    const Id module = catalog_.functions[id].module;
    const std::string_view project = project_directory(functions_[id].file);
    if (functions_[id].library_function || project.empty()) continue;
    (catalog_.modules[module].executable ? program_projects : projects[module]).insert(project);
  }
  for (Id id = 0; id < catalog_.modules.size(); ++id) {
    const std::string& path = catalog_.modules[id].path;
    const bool related = program_stems.contains(module_stem(path)) ||
                         std::ranges::any_of(projects[id], [&](auto each) { return program_projects.contains(each); });
    // Where the program itself is installed with the system, as on most boards, its libraries are there too.
    const bool foreign = is_common_module(path) || (is_system_path(path) && !program_is_installed);
    own_modules_.push_back(catalog_.modules[id].executable || (!is_runtime_module(path) && (related || !foreign)));
  }
}

bool OwnCode::matches(const std::string& pattern, Id function) const {
  const Catalog::Function& described = catalog_.functions[function];
  const Known& known = functions_[function];
  if (matches_name_or_its_end(pattern, described.name, known.short_name) || matches_path(pattern, known.file))
    return true;
  // Naming a module does not make the standard library's code in it the user's.
  const Catalog::Module& module = catalog_.modules[described.module];
  return matches_module(pattern, module) && (!known.library_function || is_runtime_module(module.path));
}

bool OwnCode::is_own(Id function) {
  Known& known = functions_[function];
  if (known.own) return *known.own;
  bool own = std::ranges::all_of(patterns_, has_sign) && own_modules_[catalog_.functions[function].module] &&
             !known.library_function;
  bool taken_away = false;
  for (const std::string& pattern : patterns_)
    (pattern.starts_with('!') ? taken_away : own) |= matches(without_sign(pattern), function);
  return *(known.own = own && !taken_away);
}

const std::string& OwnCode::short_name_of(Id function) const { return functions_[function].short_name; }

std::vector<std::string> OwnCode::unmatched_patterns() const {
  std::vector<std::string> unmatched;
  for (const std::string& pattern : patterns_) {
    bool matched = pattern.starts_with('!');
    for (Id id = 0; id < functions_.size() && !matched; ++id) matched = matches(without_sign(pattern), id);
    if (!matched) unmatched.push_back(pattern);
  }
  return unmatched;
}

}  // namespace pmp
