#include "base/error.h"
#include "pmp/command_line.h"
#include "pmp/commands.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

int run_program(int argc, char** argv) {
  Arguments arguments;
  std::vector<Command> commands;
  for (const auto declare : {attach_command, run_command, remote_command, dump_command, trace_command, doctor_command,
                             report_command, diff_command, merge_command, plan_command, check_command, demo_command}) {
    commands.push_back(declare(arguments));
  }
  const Command* command = parse_command_line(commands, argc, argv);
  if (command == nullptr) return 0;
  arguments.command = command->name;
  return command->run();
}

}  // namespace
}  // namespace pmp

int main(int argc, char** argv) {
  try {
    return pmp::run_program(argc, argv);
  } catch (const pmp::UsageError& error) {
    pmp::tell(error.what());
    return pmp::kExitUsage;
  } catch (const std::bad_alloc&) {
    pmp::tell("out of memory; check that the input is a profile and has an end, or allow pmp more (ulimit -v)");
  } catch (const std::exception& error) {
    pmp::tell(error.what());
  }
  return pmp::kExitFailed;
}
