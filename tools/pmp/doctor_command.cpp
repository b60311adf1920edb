#include "pmp/commands.h"

namespace pmp {

Command doctor_command(Arguments& /*arguments*/) {
  Command command("doctor", "Say what a target offers, and what to do next", {});
  command.run = [] { return kExitUsage; };
  return command;
}

}  // namespace pmp
