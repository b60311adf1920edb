#include "base/error.h"
#include "pmp/commands.h"
#include "pmp/outputs.h"

namespace {

int run(const pmp::Arguments& arguments) {
  if (arguments.command == "dump") return pmp::dump_command(arguments);
  if (arguments.command == "report") return pmp::report_command(arguments);
  if (arguments.command == "diff") return pmp::diff_command(arguments);
  if (arguments.command == "merge") return pmp::merge_command(arguments);
  if (arguments.command == "plan") return pmp::plan_command(arguments);
  return pmp::profile_command(arguments);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto arguments = pmp::parse_arguments(argc, argv);
    return arguments ? run(*arguments) : 0;
  } catch (const pmp::UsageError& error) {
    pmp::tell(error.what());
    return pmp::kExitUsage;
  } catch (const std::bad_alloc&) {
    pmp::tell("out of memory; report on a part with --from and --to, or use a larger machine");
  } catch (const std::exception& error) {
    pmp::tell(error.what());
  }
  return pmp::kExitFailed;
}
