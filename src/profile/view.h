#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "profile/own_code.h"
#include "profile/profile.h"

namespace pmp {

struct ViewOptions {
  enum class By : uint8_t { function, line, file, module, process, thread, pool, syscall, instruction };

  By by = By::function;
  bool split_threads = false;
  /// Tell things apart by name alone, as they must be to match across builds.
  bool by_name_only = false;
  std::vector<std::string> threads;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  Nanos from = 0;
  Nanos to = kNever;
  /// Leave library code out of each stack that has own code, so that its time goes to the nearest own function.
  bool own = false;
  /// See OwnCode.
  std::vector<std::string> own_code;
  /// Only stacks with a function that matches this, unless it is empty.
  std::string focus;
  /// Count a system call for the library function that made it, and not for a stub or a helper without a name.
  bool name_system_calls = false;
  /// Threads to leave out, in rising order.
  std::vector<Id> hidden_threads;

  /// Rows then go by who ran, and a stack's steps are functions.
  bool is_by_task() const { return by == By::process || by == By::thread || by == By::pool; }
};

std::string_view name_of(ViewOptions::By by);

/// What a row of a report, or a frame of a picture, stands for.
struct Label {
  std::string name;
  std::string module;
  std::string file;
  uint32_t line = 0;
  std::string function;  ///< In a view by line.
  bool named = true;
  /// The user's own code. For a file or a module: some of its code is.
  bool own = false;
  /// Of `function` if there is one, and else of `name`. Empty where there is nothing to shorten.
  std::string short_function;
  /// Of a process or a thread, where they are known.
  int pid = 0;
  std::string command;
  std::optional<uint64_t> address;  ///< Of an instruction, in its module's file.

  /// For people. Several labels may have the same: see shown_names().
  const std::string& short_name() const {
    return short_function.empty() || (!function.empty() && function != name) ? name : short_function;
  }
};

/// The short names of labels that are shown together, with the template arguments that tell them apart.
std::vector<std::string> shown_names(const std::vector<const Label*>& labels);

/// One frame of a stack, as a view sees it.
struct Step {
  Id label = 0;
  Catalog::Frame frame;
  bool own = false;
  bool focused = false;  ///< It matches ViewOptions::focus.
};

/// Where a stack leaves the user's code for the last time.
struct OwnEnd {
  /// The innermost own function, if the stack has any.
  std::optional<Step> function;
  /// The library function that it called, unless the sample is in its own instructions.
  std::optional<Step> library_call;
};

/// Chooses the samples that a report is about, and turns their stacks into paths of labels.
class View {
 public:
  static constexpr std::string_view kNothingIncluded = "[no included code]";
  static constexpr std::string_view kSystemCall = "[system call]";
  static constexpr std::string_view kNoSystemCall = "[no system call]";

  View(const Catalog& catalog, ViewOptions options);

  const ViewOptions& options() const { return options_; }
  const std::vector<Label>& labels() const { return labels_; }
  const OwnCode& own_code() const { return own_code_; }
  bool admits(const Sample& sample) const {
    return sample.time >= options_.from && sample.time < options_.to && admitted_threads_[sample.thread] != 0 &&
           (in_focus_.empty() || in_focus_[sample.stack]);
  }
  bool admits_thread(Id thread) const { return admitted_threads_[thread] != 0; }

  /// From root to leaf, inlined functions included, and never empty. Excluded code is left out, so that its time
  /// goes to its nearest included caller. So is library code, with ViewOptions::own.
  std::vector<Step> steps(Id stack);
  /// The same with library code, whatever ViewOptions::own says.
  std::vector<Step> all_steps(Id stack);
  /// The labels of steps().
  std::vector<Id> path(Id stack);
  /// It does not depend on ViewOptions::own.
  OwnEnd own_end(Id stack);
  /// Outermost first, and with library code. Empty if all its code is excluded.
  const std::vector<Step>& steps_at(Id location);

 private:
  bool matches(const std::vector<std::string>& patterns, const Catalog::Frame& frame) const;
  bool matches_focus(const Catalog::Frame& frame) const;
  Label label_of(const Catalog::Frame& frame);
  Id id_of(Label label);
  Step instruction_step(const Catalog::Location& location, const std::vector<Step>& frames);
  Step system_call_step(const Catalog::Location& leaf);
  bool is_call_in_focus(const Catalog::Location& location) const;
  void drop_system_call_stubs(std::vector<Step>& steps);
  void join_repeats(std::vector<Step>& steps) const;

  const Catalog& catalog_;
  ViewOptions options_;
  OwnCode own_code_;
  std::vector<uint8_t> admitted_threads_;
  std::vector<bool> in_focus_;  ///< By stack.
  std::vector<std::optional<std::vector<Step>>> by_location_;
  std::vector<Label> labels_;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, Id> index_;
};

}  // namespace pmp
