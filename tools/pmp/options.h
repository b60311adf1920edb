#pragma once

#include "pmp/arguments.h"
#include "pmp/command.h"

// Groups of options that several commands have.

namespace pmp {

/// --pid and --name. With `positional`, a bare number is the pid too.
void add_process_options(Command& command, Arguments& arguments, bool positional);
/// --wait, --subprocesses and --all.
void add_wider_choice_options(Command& command, Arguments& arguments);
/// Fails unless a process is named, or the target is remote or a program to start.
void require_process(const Command& command, const Arguments& arguments);
void add_rate_option(Command& command, Arguments& arguments);
void add_risk_option(Command& command, Arguments& arguments);
void add_sampling_options(Command& command, Arguments& arguments);
/// --exe, --sysroot and the like.
void add_file_options(Command& command, Arguments& arguments);

/// The positional address of a stub.
Option& add_address_option(Command& command, Arguments& arguments);
/// How to speak to a stub. Without `for_firmware`, only what applies to gdbserver.
void add_stub_options(Command& command, Arguments& arguments, bool for_firmware = true);
/// --stop and --no-halt.
/// For a command that leaves the other ways to stop to pmp.
void add_agent_choice(Command& command, Arguments& arguments);
void add_stop_options(Command& command, Arguments& arguments);
/// The address of pmp remote, and how it samples.
void add_remote_options(Command& command, Arguments& arguments);

/// -o and -f, for a command that writes these formats.
void add_output_options(Command& command, Arguments& arguments, const std::vector<std::string>& formats);
void add_open_option(Command& command, Arguments& arguments);
/// --limit. `rows` says what it counts.
void add_limit_option(Command& command, Arguments& arguments, const std::string& rows);
/// For commands that read other tools' files.
void add_import_options(Command& command, Arguments& arguments);
void add_thread_option(Command& command, Arguments& arguments);
void add_view_options(Command& command, Arguments& arguments);
/// Output, view, and all else that shapes a full report.
void add_report_options(Command& command, Arguments& arguments);

}  // namespace pmp
