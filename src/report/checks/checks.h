#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/checks/codes.h"
#include "report/model/summary.h"

// A check tests a summary for one topic, and puts what it finds into words. warnings.cpp has the list that runs them.

namespace pmp {

/// In a shorter run, chance alone can make the target look idle or the rate low.
constexpr uint64_t kEnoughTicks = 20;

struct WarningList {
  std::vector<Warning> items;

  template <typename... Args>
  void add(WarningCode code, fmt::format_string<Args...> format, Args&&... args) {
    items.push_back({code, fmt::format(format, std::forward<Args>(args)...)});
  }
};

using Check = void(const Summary& summary, WarningList& warnings);

Check check_recording, check_import;                                // source_checks.cpp
Check check_activity;                                               // activity_checks.cpp
Check check_imported_count, check_sample_count, check_correlation;  // sample_checks.cpp
Check check_names, check_stacks;                                    // stack_checks.cpp
Check check_own_code;                                               // pattern_checks.cpp
Check check_processes;                                              // process_checks.cpp
Check check_firmware;                                               // firmware_checks.cpp
Check check_bias;                                                   // bias_checks.cpp
Check check_burden, check_harm;                                     // harm_checks.cpp

/// "between 600 MHz and 1200 MHz", if the facts have a range that matters.
std::optional<std::string> differing_frequencies(const Facts& facts);

}  // namespace pmp
