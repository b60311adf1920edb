#pragma once

#include <map>

#include "feedback/binary.h"
#include "feedback/sample_profile.h"

namespace pmp {

enum class Compiler : uint8_t { clang, gcc };

/// The samples of one module, by address in its file. Each counts by its weight, and the mean weight is 1.
struct ModuleSamples {
  std::map<uint64_t, double> own;
  /// For each call that was on a stack: where in this module the next frame was, and with how many samples.
  std::map<uint64_t, std::map<uint64_t, double>> calls;
};

/// Adds the estimated counts of every function that has samples or was on a stack.
void add_counts(Binary& binary, const ModuleSamples& samples, Compiler compiler, SampleProfile& profile);

}  // namespace pmp
