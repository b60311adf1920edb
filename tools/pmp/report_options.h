#pragma once

#include "pmp/arguments.h"
#include "pmp/command.h"

namespace pmp {

void add_open_option(Command& command, Arguments& arguments);
/// For commands that read other tools' files.
void add_import_options(Command& command, Arguments& arguments);

}  // namespace pmp
