#include "pmp/commands.h"

namespace pmp {

Command trace_command(Arguments& /*arguments*/) {
  Command command("trace", "Count every call of chosen functions", {});
  command.run = [] { return kExitUsage; };
  return command;
}

}  // namespace pmp
