#pragma once

#include <string>
#include <vector>

#include "pmp/arguments.h"
#include "report/formats/formats.h"
#include "report/formats/text_parts.h"

namespace pmp {

/// What pmp doctor has found.
struct Diagnosis {
  bool works = true;
  std::vector<Topic> findings;
  std::vector<std::string> advice;
  std::string next;

  // For programs.
  std::vector<std::pair<std::string, double>> figures;
  std::vector<std::string> without_symbols;
  std::vector<std::string> without_tables;
};

/// From a short run.
Diagnosis diagnose(const Report& report, const Arguments& arguments, const std::vector<std::string>& problems);
Diagnosis diagnose_this_machine();

const Writers<const Diagnosis>& diagnosis_writers();

}  // namespace pmp
