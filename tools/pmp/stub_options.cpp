#include <algorithm>

#include "base/error.h"
#include "capture/firmware/rtos/task_source.h"
#include "pmp/options.h"
#include "pmp/terminal.h"
#include "report/model/remark_text.h"
#include "rsp/wire/serial_port.h"

namespace pmp {
namespace {

/// "0x20000000:128K".
Range parse_ram(const std::string& given) {
  const auto number = [](std::string_view text) -> std::optional<uint64_t> {
    const unsigned shift = text.ends_with('K') || text.ends_with('k') ? 10 : text.ends_with('M') ? 20 : 0;
    if (shift != 0) text.remove_suffix(1);
    const auto value = text.starts_with("0x") ? parse_integer(text.substr(2), 16) : parse_integer(text);
    return value && *value <= UINT64_MAX >> shift ? std::optional(*value << shift) : std::nullopt;
  };
  const auto start = number(cut(given, ':').first);
  const auto size = number(cut(given, ':').second);
  if (!start || !size || *start + *size <= *start) {
    fail<UsageError>("--ram: '{}' is not START:SIZE, such as 0x20000000:128K", given);
  }
  return {*start, *start + *size};
}

void add_arch_option(Command& command, RemoteOptions& remote) {
  Option& option = command.option("--arch", "CPU", "fail unless the target is one of: " + arch_names(),
                                  [&remote](const std::string& given) {
                                    remote.arch = arch_named(given);
                                    if (remote.arch == nullptr)
                                      fail<UsageError>("--arch: '{}' is not one of {}", given, arch_names());
                                  });
  for (const Arch* arch : all_archs()) option.choices.emplace_back(arch->name);
  option.choices.emplace_back("armel");
}

void add_firmware_options(Command& command, RemoteOptions& remote) {
  command.list("--monitor", "CMD", "send this to the stub's monitor first (repeatable)", remote.monitor);
  command
      .option("--ram", "START:SIZE", "RAM with stacks that the firmware's ELF file does not show (repeatable)",
              [&remote](const std::string& given) { remote.ram.push_back(parse_ram(given)); })
      .takes = Option::Takes::list;
  const std::vector<std::string> sources = task_source_names();
  command
      .option("--rtos", "NAME", fmt::format("where the firmware's tasks come from: {} (auto)", join(sources, ", ")),
              [&remote, sources](const std::string& given) {
                if (std::ranges::count(sources, given) == 0)
                  fail<UsageError>("--rtos: '{}' is not one of {}", given, join(sources, ", "));
                remote.rtos = given;
              })
      .choices = sources;
  command.flag("--no-verify", "do not compare the firmware's ELF file with the flash", remote.no_verify);
}

void add_agent_options(Command& command, RemoteOptions& remote) {
  command.flag("--no-agent", "never send the agent, and so write nothing to the board", remote.no_agent);
  command.text("--agent-dir", "DIR", "where on the board the agent may be put (/tmp, /dev/shm, /run and others)",
               remote.agent_directory);
  remote.announce_agent = [](const Remark& reason) {
    tell(fmt::format("sending the agent to the target, as {}; --no-agent forbids that", describe_remark(reason)));
  };
  command.checks.emplace_back([&remote](const Command& /*parsed*/) {
    if (remote.no_agent && remote.method == RemoteOptions::Method::agent)
      fail<UsageError>("give either --stop agent or --no-agent, not both");
    if (remote.choice.subprocesses && remote.method != RemoteOptions::Method::agent)
      fail<UsageError>("on a board, only the agent can follow --subprocesses; add --stop agent");
    if (remote.choice.all && remote.method != RemoteOptions::Method::agent)
      fail<UsageError>("on a board, only the agent can sample --all processes; add --stop agent");
    if (!remote.choice.command.empty() && remote.method == RemoteOptions::Method::interrupt)
      fail<UsageError>("pmp can't start a program with --stop interrupt; leave that out");
  });
}

}  // namespace

Option& add_address_option(Command& command, Arguments& arguments) {
  return command.text("address", "ADDRESS", "HOST:PORT, a socket, /dev/ttyUSB0, ssh://user@board or '| command'",
                      arguments.remote.address);
}

void add_stub_options(Command& command, Arguments& arguments, bool for_firmware) {
  RemoteOptions& remote = arguments.remote;
  if (for_firmware) add_arch_option(command, remote);
  command.duration("--timeout", "give up on a stub that has not answered for this long (5s)", remote.timeout);
  command.count("--baud", "the speed of a serial line (115200)", remote.transport.baud);
  command.text("--ssh", "CMD", "for an ssh:// address: the client and its options, as in 'ssh -i key' (ssh)",
               remote.transport.ssh);
  if (for_firmware) add_firmware_options(command, remote);
  command.flag("--trace-packets", "print the conversation with the stub on standard error", remote.trace_packets);
  command.checks.emplace_back([&arguments](const Command& /*parsed*/) {
    check_baud(arguments.remote.transport.baud);
    arguments.remote.exe = arguments.paths.exe;
    arguments.remote.print = [](const std::string& line) { std::fputs((line + "\n").c_str(), stderr); };
  });
}

void add_agent_choice(Command& command, Arguments& arguments) {
  command
      .option("--stop", "auto|agent", "through a stub: by gdbserver, or by an agent that pmp sends to the board (auto)",
              [&remote = arguments.remote](const std::string& given) {
                if (given != "auto" && given != "agent")
                  fail<UsageError>("--stop: '{}' is not one of auto, agent", given);
                remote.method = given == "agent" ? RemoteOptions::Method::agent : RemoteOptions::Method::automatic;
              })
      .choices = {"auto", "agent"};
  add_agent_options(command, arguments.remote);
}

void add_stop_options(Command& command, Arguments& arguments) {
  RemoteOptions& remote = arguments.remote;
  command.choice(
      "--stop", {"auto", "batch", "thread", "interrupt", "agent"},
      "all threads in one write, one thread at a time, all by 0x03, or by an agent that pmp sends to the board (auto)",
      remote.method);
  add_agent_options(command, remote);
  command.flag("--no-halt", "never halt a Cortex-M: a flat profile from its PC sample register", remote.no_halt);
}

void add_remote_options(Command& command, Arguments& arguments) {
  add_address_option(command, arguments).required = true;
  add_stub_options(command, arguments);
  add_stop_options(command, arguments);
  command.flag("--reconnect", "when the link fails, connect again and carry on", arguments.remote.reconnect);
}

}  // namespace pmp
