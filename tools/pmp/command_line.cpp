#include "pmp/command_line.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

void declare(CLI::App& app, Option& option) {
  if (option.takes == Option::Takes::nothing) {
    const auto set = [&option] {
      option.given = true;
      option.set("");
    };
    app.add_flag_callback(option.names, set, option.help)->group(option.section);
    return;
  }
  const auto set = [&option](const std::vector<std::string>& values) {
    option.given = true;
    if (option.takes == Option::Takes::one) {
      option.set(values.back());
    } else {
      for (const std::string& value : values) option.set(value);
    }
    return true;
  };
  CLI::Option* declared = app.add_option(option.names, CLI::callback_t(set), option.help);
  declared->type_name(option.value)->group(option.section)->required(option.required);
  if (option.takes == Option::Takes::one) {
    declared->take_last();
  } else {
    declared->expected(1, CLI::detail::expected_max_vector_size)->take_all();
    declared->allow_extra_args(option.takes == Option::Takes::many);
  }
}

void declare(CLI::App& program, Command& command) {
  CLI::App& app = *program.add_subcommand(command.name, command.purpose);
  app.footer("Examples:\n  " + join(command.examples, "\n  "));
  if (!command.alias.empty()) app.alias(command.alias);
  for (Option& option : command.options) declare(app, option);
  app.positionals_at_end(command.ends_with_program);
}

}  // namespace

const Command* parse_command_line(std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app(fmt::format("pmp is {}.", kWhatPmpIs), "pmp");
  app.set_version_flag("-V,--version", "pmp " PMP_VERSION);
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  for (Command& command : commands) declare(app, command);
  app.footer("pmp COMMAND --help has each command's options, and examples.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    if (chosen.empty() && argc > 1 && argv[1][0] != '-')
      fail<UsageError>("there is no command '{}'; pmp --help lists them", argv[1]);
    fail<UsageError>("{}; see pmp {}--help", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    for (const auto& check : command.checks) check(command);
    return &command;
  }
  std::fputs(app.help().c_str(), stderr);
  fail<UsageError>("give a command, such as pmp run -- ./program");
}

}  // namespace pmp
