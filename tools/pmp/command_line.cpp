#include "pmp/command_line.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "pmp/completion.h"
#include "pmp/manual.h"
#include "pmp/settings.h"
#include "pmp/suggestion.h"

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
  declared->type_name(option.value)->group(option.section);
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

/// Of the first word that was not expected.
[[noreturn]] void refuse_word(const std::vector<Command>& commands, const CLI::App& app) {
  const std::string typed(cut(app.remaining(true).at(0), '=').first);
  std::vector<std::string> known;
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    if (!typed.starts_with('-')) fail<UsageError>("'{}' was not expected; see pmp {} --help", typed, command.name);
    for (const Option& option : command.options) known.push_back(option.name());
    fail<UsageError>("there is no option {}; {}see pmp {} --help", typed, suggestion(typed, known), command.name);
  }
  known.reserve(commands.size());
  for (const Command& command : commands) known.push_back(command.name);
  fail<UsageError>("there is no command '{}'; {}pmp --help lists them", typed, suggestion(typed, known));
}

/// Gives the number of words that are left for the parser.
int take_program_after_dashes(std::vector<Command>& commands, int argc, char** argv) {
  const auto command = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& each) { return argc > 1 && each.name == argv[1]; });
  char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
  if (command == commands.end() || command->program_after_dashes == nullptr || dashes == argv + argc) return argc;
  command->program_after_dashes->assign(dashes + 1, argv + argc);
  return static_cast<int>(dashes - argv);
}

void complete(Command& command) {
  apply_settings(command);
  for (Option& option : command.options) {
    // `--` may also stand before the positional word itself.
    std::vector<std::string>* rest = command.program_after_dashes;
    if (!option.required || option.given || rest == nullptr || rest->size() != 1) continue;
    option.set(std::exchange(*rest, {})[0]);
    option.given = true;
  }
  for (const Option& option : command.options) {
    if (option.required && !option.given)
      fail<UsageError>("{} is required; see pmp {} --help", option.name(), command.name);
  }
  for (const auto& check : command.checks) check(command);
}

}  // namespace

const Command* parse_command_line(std::vector<Command>& commands, int argc, char** argv) {
  CLI::App app(fmt::format("pmp is {}.", kWhatPmpIs), "pmp");
  app.set_version_flag("-V,--version", "pmp " PMP_VERSION);
  std::string generate;
  app.add_option("--generate", generate, "Print the manual page, or a shell's completion")
      ->type_name("man|bash|zsh")
      ->check(CLI::IsMember({"man", "bash", "zsh"}).description(""));
  app.get_formatter()->column_width(34);
  app.require_subcommand(0, 1);
  for (Command& command : commands) declare(app, command);
  app.footer("pmp COMMAND --help has each command's options, and examples.");
  try {
    app.parse(take_program_after_dashes(commands, argc, argv), argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return nullptr;
  } catch (const CLI::ExtrasError&) {
    refuse_word(commands, app);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    fail<UsageError>("{}; see pmp {}--help", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  if (!generate.empty()) {
    const auto write = generate == "man" ? manual_page : generate == "bash" ? bash_completion : zsh_completion;
    std::fputs(write(commands).c_str(), stdout);
    return nullptr;
  }
  for (Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    complete(command);
    return &command;
  }
  std::fputs(app.help().c_str(), stderr);
  fail<UsageError>("give a command, such as pmp run -- ./program, or pmp demo");
}

}  // namespace pmp
