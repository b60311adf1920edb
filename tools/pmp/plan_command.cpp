#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "pmp/commands.h"
#include "pmp/options.h"
#include "pmp/outputs.h"
#include "report/plan.h"

namespace pmp {
namespace {

int make_plan(const Arguments& arguments) {
  const bool by_count = arguments.samples != UINT64_MAX;
  const bool by_time = arguments.sampling.duration != kNever;
  if ((arguments.within ? 1 : 0) + (by_count ? 1 : 0) + (by_time ? 1 : 0) != 1) {
    fail<UsageError>("give one of --within, --samples and --duration, such as pmp plan --share 1% --within 0.1%");
  }
  if (arguments.share >= 1) fail<UsageError>("--share must be below 100%");
  double samples =
      to_seconds(arguments.sampling.duration) * arguments.sampling.rate * static_cast<double>(arguments.busy_threads);
  if (by_count) samples = static_cast<double>(arguments.samples);
  if (arguments.within) samples = samples_needed(arguments.share, *arguments.within);
  const Plan plan(arguments.share, static_cast<uint64_t>(std::clamp(std::ceil(samples), 1.0, 1e18)),
                  arguments.sampling.rate, arguments.busy_threads);
  return Outputs(arguments, false).write(plan_writers(), plan, {}) ? 0 : kExitFailed;
}

}  // namespace

Command plan_command(Arguments& arguments) {
  Command command("plan", "Say how many samples a question needs",
                  {"pmp plan --share 1% --within 0.1%", "pmp plan --share 10% --samples 5000"});
  command.percent("--share", "the share that is to be measured", arguments.share).required = true;
  command.percent("--within", "the half-width that its interval should have", arguments.within);
  command.count("-n,--samples", "the samples that there will be", arguments.samples);
  command.duration("-d,--duration", "the time that there is", arguments.sampling.duration);
  add_rate_option(command, arguments);
  command.count("--threads", "busy threads (1)", arguments.busy_threads);
  add_output_options(command, arguments, format_names(plan_writers()));
  command.run = [&arguments] { return make_plan(arguments); };
  return command;
}

}  // namespace pmp
