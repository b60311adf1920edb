// Whether the stacks are whole, and their functions have names.

#include <algorithm>
#include <array>
#include <map>

#include "base/units.h"
#include "report/checks/checks.h"
#include "report/model/remark_text.h"
#include "report/model/truncation.h"
#include "run/limits.h"

namespace pmp {
namespace {

constexpr double kMostNamelessShare = 0.05;
constexpr double kMostTruncatedShare = 0.01;

/// By module. Where time is charged to a caller, it is the caller's name that matters.
std::map<std::string, double> nameless_weights(const Summary& summary) {
  const Catalog& catalog = summary.profile.catalog;
  const ViewOptions& view = summary.view.options();
  std::map<std::string, double> nameless;
  if ((view.own || view.name_system_calls) && view.by == ViewOptions::By::function) {
    for (const Row& row : summary.rows) {
      if (!row.label.named) nameless[row.label.module] += row.self.share * summary.weight;
    }
    return nameless;
  }
  for (const StackTotal& stack : summary.stacks) {
    const Catalog::Function& function = catalog.functions[summary.leaf_of(stack).frames[0].function];
    if (!function.named) nameless[catalog.module_name(function.module)] += stack.weight;
  }
  return nameless;
}

/// A runtime that can list its generated code in /tmp/perf-PID.map.
struct Runtime {
  std::string_view module;  ///< How the name of its program or library starts.
  std::string_view advice;
};
constexpr auto kRuntimes = std::to_array<Runtime>({
    {"node", "Start node with --perf-basic-prof, so that it writes /tmp/perf-PID.map."},
    {"libnode", "Start node with --perf-basic-prof, so that it writes /tmp/perf-PID.map."},
    {"libjvm",
     "Start java with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap (Java 17 or later) before pmp, so "
     "that it writes /tmp/perf-PID.map."},
});

std::string_view advice_on_generated_code(const Catalog& catalog) {
  for (Id module = 0; module < catalog.modules.size(); ++module) {
    for (const Runtime& runtime : kRuntimes) {
      if (catalog.module_name(module).starts_with(runtime.module)) return runtime.advice;
    }
  }
  return "Have the program write /tmp/perf-PID.map for its generated code.";
}

/// Python generates no code unless it is asked to, so its stacks have only the interpreter's functions.
void check_python(const Summary& summary, WarningList& warnings) {
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(summary.profile.catalog.functions,
                               [&](const Catalog::Function& function) { return function.name.starts_with(start); });
  };
  const auto interprets = [](const Row& row) {
    return row.label.name == "_PyEval_EvalFrameDefault" && row.total.share > 0.5;
  };
  if (std::ranges::none_of(summary.rows, interprets) || has("py::")) return;
  warnings.add(warning::kUnknownFrames,
               "The stacks have the interpreter's functions, and not those of the Python program. Start Python 3.12 or "
               "later with -X perf, so that it writes /tmp/perf-PID.map.");
}

}  // namespace

void check_names(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  std::map<std::string, double> nameless = nameless_weights(summary);
  nameless.erase("[vdso]");  // No user has its symbols.
  const auto worst = std::ranges::max_element(nameless, {}, &decltype(nameless)::value_type::second);
  if (worst != nameless.end() && worst->second > kMostNamelessShare * summary.weight) {
    const auto& [module, weight] = *worst;
    warnings.add(
        warning::kUnknownFrames, "{} of the time is in functions of {} that have no name. {}",
        format_percent(weight / summary.weight), module,
        module.starts_with('[')
            ? advice_on_generated_code(summary.profile.catalog)
            : "Give an unstripped copy with --exe or --sysroot, or debug files with --debug-dir or --debuginfod; "
              "pmp report takes them too.");
  }
  check_python(summary, warnings);
  for (const std::string& line : describe_remarks(facts, fact::kMismatched)) {
    warnings.add(warning::kBuildMismatch, "{}, and was not used. Give the files of the build that runs.", line);
  }
  for (const std::string& path : facts.list(fact::kDamaged)) {
    warnings.add(warning::kDamagedFile,
                 "{} is truncated or corrupt, so names and lines may be missing. Copy or build it again.", path);
  }
}

void check_stacks(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  const double share = ratio(summary.samples - summary.complete, summary.samples);
  const auto sampled_by = [&](StopMethod method) { return facts.is(fact::kStopMethod, method); };
  // Without a halt there is only the pc, and the profile is flat by choice.
  if (share <= kMostTruncatedShare || sampled_by(StopMethod::no_halt)) return;
  const auto [end, module] = main_truncation(summary);
  std::string cure = fmt::format(
      "Give debug files for {} with --debug-dir, or build it with -g or -fasynchronous-unwind-tables.", module);
  if (module.starts_with('[')) cure = "Generated code needs frame pointers.";
  if (end == StackEnd::not_stopped) cure = "A stop could have cut a system call short; --accept-risk makes it anyway.";
  if (end == StackEnd::too_deep) cure = "Their innermost frames are right.";
  if (end == StackEnd::no_register)
    cure = "A stop would have broken those sleeps; building without frame pointers helps.";
  if (end == StackEnd::short_copy) {
    cure = facts.has(fact::kMissedGuesses) ? "The batch has to guess the stack's depth; --stop thread does not."
                                           : fmt::format("pmp copies at most {} MiB of a stack.", kMaxStackCopy >> 20);
  }
  if ((sampled_by(StopMethod::halt) || sampled_by(StopMethod::halt_and_batch)) &&
      (end == StackEnd::short_copy || end == StackEnd::no_register))
    cure = "See the notes on the stub; --ram START:SIZE names RAM that the ELF file does not.";
  if (end == StackEnd::no_register && module == kInferredModule)
    cure = "The kernel keeps them where pmp does not look; cpu mode does not need them.";
  warnings.add(warning::kTruncatedStacks,
               "{} of the stacks are truncated ({}), so their callers' totals are too low. {}", format_percent(share),
               truncation_reason(summary), cure);
}

}  // namespace pmp
