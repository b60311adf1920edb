#include "pmp/commands.h"

namespace pmp {

Command check_command(Arguments& /*arguments*/) {
  Command command("check", "Say how stale a compiler's profile is", {});
  command.run = [] { return kExitUsage; };
  return command;
}

}  // namespace pmp
