#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/remote/remote_target.h"
#include "capture/sampling_loop.h"
#include "image/module_finder.h"
#include "profile/import/import.h"
#include "report/report.h"

namespace pmp {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;
constexpr int kExitGate = 3;

/// The share of its time for which a target is held, unless the user says otherwise.
constexpr double kUsualOverhead = 0.1;

/// The command line, checked and in the program's own terms.
struct Arguments {
  std::string command;

  // The target.
  TargetChoice choice;
  RemoteOptions remote;

  SearchPaths paths;

  // The run.
  SamplingOptions sampling;
  CaptureOptions capture;
  uint64_t samples = UINT64_MAX;
  std::optional<double> precision;
  bool paused = false;
  std::string note;

  // The result.
  std::vector<std::string> outputs;
  std::string format;
  /// Those that the command can write.
  std::vector<std::string> known_formats;
  ReportOptions report;
  bool open = false;
  bool live = false;

  // Of report, diff and merge.
  std::vector<std::string> files;
  std::vector<std::string> before;
  std::vector<std::string> after;
  Counts counts = Counts::guess;
  std::optional<double> fail_above;
  double same_within = 0.01;

  // Of plan.
  double share = 0;
  std::optional<double> within;
  uint64_t busy_threads = 1;
};

}  // namespace pmp
