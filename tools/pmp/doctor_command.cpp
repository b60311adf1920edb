
#include "pmp/capture.h"
#include "pmp/commands.h"
#include "pmp/diagnosis.h"
#include "pmp/options.h"

namespace pmp {
namespace {

/// A short and gentle run, in which threads that wait show their stacks too.
Diagnosis examine_target(Arguments arguments, Outputs& outputs) {
  constexpr uint64_t kEnough = 400;
  arguments.capture.wall = arguments.remote.only_running_tasks = true;
  arguments.sampling.max_overhead = kUsualOverhead;
  arguments.samples = kEnough;
  const Capture run = capture(arguments, outputs, [&](Target& target, CaptureQueue& queue) {
    sample_until_done(target, queue, arguments.sampling, control_by_signals());
  });
  return diagnose(Report(run.profile, {}), arguments, run.problems);
}

int examine(const Arguments& arguments) {
  Outputs outputs(arguments, false);
  const bool has_target =
      !arguments.remote.address.empty() || arguments.choice.pid != 0 || !arguments.choice.name.empty();
  const Diagnosis diagnosis = has_target ? examine_target(arguments, outputs) : diagnose_this_machine();
  return outputs.write(diagnosis_writers(), diagnosis, {}) && diagnosis.works ? 0 : kExitFailed;
}

}  // namespace

Command doctor_command(Arguments& arguments) {
  Command command("doctor", "Say what a target offers, and what to do next",
                  {"pmp doctor board:2345 --name app", "pmp doctor :3333 --exe firmware.elf", "pmp doctor --pid 412"});
  add_process_options(command, arguments, false);
  add_address_option(command, arguments);
  add_stub_options(command, arguments);
  add_stop_options(command, arguments);
  command.duration("-d,--duration", "sample for this long at most (2s)", arguments.sampling.duration);
  add_file_options(command, arguments);
  add_output_options(command, arguments, format_names(diagnosis_writers()));
  command.checks.emplace_back([&arguments](const Command& parsed) {
    if (!parsed.was_given("--duration")) arguments.sampling.duration = 2 * kSecond;
  });
  command.run = [&arguments] { return examine(arguments); };
  return command;
}

}  // namespace pmp
