#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace pmp {

struct ViewOptions {
  enum class By : uint8_t { function, line, file, module };

  By by = By::function;
  bool split_threads = false;
  /// Tell things apart by name alone, as they must be to match across builds.
  bool by_name_only = false;
  std::vector<std::string> threads;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  Nanos from = 0;
  Nanos to = kNever;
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
};

/// One frame of a stack, as a view sees it.
struct Step {
  Id label = 0;
  Catalog::Frame frame;
};

/// Chooses the samples that a report is about, and turns their stacks into paths of labels.
class View {
 public:
  static constexpr std::string_view kNothingIncluded = "[no included code]";

  View(const Catalog& catalog, ViewOptions options);

  const ViewOptions& options() const { return options_; }
  const std::vector<Label>& labels() const { return labels_; }
  bool admits(const Sample& sample) const {
    return sample.time >= options_.from && sample.time < options_.to && admitted_threads_[sample.thread] != 0;
  }
  bool admits_thread(Id thread) const { return admitted_threads_[thread] != 0; }
  /// From root to leaf, inlined functions included, and never empty. Excluded code is left out, so that its time
  /// goes to its nearest included caller.
  std::vector<Step> steps(Id stack);
  /// The labels of those steps.
  std::vector<Id> path(Id stack);
  /// Outermost first. Empty if all its code is excluded.
  const std::vector<Step>& steps_at(Id location);

 private:
  bool matches(const std::vector<std::string>& patterns, const Catalog::Frame& frame) const;
  Label label_of(const Catalog::Frame& frame) const;
  Id id_of(Label label);

  const Catalog& catalog_;
  ViewOptions options_;
  std::vector<uint8_t> admitted_threads_;
  std::vector<std::optional<std::vector<Step>>> by_location_;
  std::vector<Label> labels_;
  std::map<std::tuple<std::string, std::string, std::string, std::string>, Id> index_;
};

}  // namespace pmp
