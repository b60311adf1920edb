#pragma once

#include "pmp/arguments.h"
#include "pmp/command.h"

// Groups of options that several commands have.

namespace pmp {

/// --pid and --name. With `positional`, a bare number is the pid too.
void add_process_options(Command& command, Arguments& arguments, bool positional);
/// Fails unless a process is named, or the target is remote or a program to start.
void require_process(const Command& command, const Arguments& arguments);
void add_rate_option(Command& command, Arguments& arguments);
void add_sampling_options(Command& command, Arguments& arguments);
/// --exe, --sysroot and the like.
void add_file_options(Command& command, Arguments& arguments);

/// How to speak to a stub.
void add_stub_options(Command& command, Arguments& arguments);
/// The address of pmp remote, and how it samples.
void add_remote_options(Command& command, Arguments& arguments);

/// -o and -f. `formats` is the help text that lists them.
void add_output_options(Command& command, Arguments& arguments, const std::string& formats);
void add_thread_option(Command& command, Arguments& arguments);
void add_view_options(Command& command, Arguments& arguments);
/// Output, view, and all else that shapes a full report.
void add_report_options(Command& command, Arguments& arguments);

}  // namespace pmp
