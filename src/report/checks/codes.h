#pragma once

#include "report/checks/warning.h"

// Every warning's code. Scripts rely on the names, so they never change.

namespace pmp::warning {

// Of a profile: see docs/reports.md.
constexpr WarningCode kFewSamples{"few-samples"};
constexpr WarningCode kCorrelated{"correlated"};
constexpr WarningCode kPhases{"phases"};
constexpr WarningCode kUnknownFrames{"unknown-frames"};
constexpr WarningCode kTruncatedStacks{"truncated-stacks"};
constexpr WarningCode kBuildMismatch{"build-mismatch"};
constexpr WarningCode kDamagedFile{"damaged-file"};
constexpr WarningCode kMostlyBlocked{"mostly-blocked"};
constexpr WarningCode kWaitingForCpu{"waiting-for-cpu"};
constexpr WarningCode kUnseenTime{"unseen-time"};
constexpr WarningCode kNoProgress{"no-progress"};
constexpr WarningCode kShortLivedThreads{"short-lived-threads"};
constexpr WarningCode kUnsampledChildren{"unsampled-children"};
constexpr WarningCode kUnsampledProcesses{"unsampled-processes"};
constexpr WarningCode kSyscallBias{"syscall-bias"};
constexpr WarningCode kLateStops{"late-stops"};
constexpr WarningCode kIntrusive{"intrusive"};
constexpr WarningCode kLeftAlone{"left-alone"};
constexpr WarningCode kRateNotReached{"rate-not-reached"};
constexpr WarningCode kRealTime{"real-time"};
constexpr WarningCode kUnstoppableThread{"unstoppable-thread"};
constexpr WarningCode kTooManyThreads{"too-many-threads"};
constexpr WarningCode kCpuFrequency{"cpu-frequency"};
constexpr WarningCode kMixedWorkloads{"mixed-workloads"};
constexpr WarningCode kImported{"imported"};
constexpr WarningCode kSkippedLines{"skipped-lines"};
constexpr WarningCode kIncompleteRecording{"incomplete-recording"};
constexpr WarningCode kNoMatch{"no-match"};
constexpr WarningCode kNotRecorded{"not-recorded"};
constexpr WarningCode kTasksUnseen{"tasks-unseen"};
constexpr WarningCode kStackNearlyFull{"stack-nearly-full"};
constexpr WarningCode kCoresUnseen{"cores-unseen"};
constexpr WarningCode kChipReset{"chip-reset"};

// Of a compiler's profile: see docs/optimising.md.
constexpr WarningCode kOtherCompiler{"other-compiler"};
constexpr WarningCode kMostlyElsewhere{"mostly-elsewhere"};
constexpr WarningCode kNoSource{"no-source"};

// Of a trace: see docs/tracing.md.
constexpr WarningCode kNotTraced{"not-traced"};
constexpr WarningCode kInlined{"inlined"};
constexpr WarningCode kTooShort{"too-short"};
constexpr WarningCode kLoopsToStart{"loops-to-start"};
constexpr WarningCode kInexact{"inexact"};

}  // namespace pmp::warning
