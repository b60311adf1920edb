#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "arch/arch.h"
#include "rsp/wire/transport.h"
#include "run/remark.h"
#include "run/target_choice.h"

namespace pmp {

struct RemoteOptions {
  enum class Method : uint8_t { automatic, batch, thread, interrupt, agent };

  std::string address;
  TransportOptions transport;
  /// Opens the address. Tests put a scripted stub here.
  std::function<std::unique_ptr<Transport>(const std::string&, Nanos deadline, const TransportOptions&)> connect =
      connect_to;
  const Arch* arch = nullptr;  ///< What the user expects.
  TargetChoice choice;
  /// Ends the wait for a process to appear.
  std::function<bool()> is_cancelled = [] { return false; };
  Method method = Method::automatic;
  bool no_agent = false;
  /// Where on the target the agent is put; empty for the usual places.
  std::string agent_directory;
  /// Is given the reason, before pmp sends an agent that the user has not asked for.
  std::function<void(const Remark&)> announce_agent;
  Nanos timeout = 5 * kSecond;
  bool reconnect = false;
  std::vector<std::string> monitor;
  bool trace_packets = false;
  /// Is given the packets, and what the monitor's commands print, a line at a time.
  std::function<void(const std::string&)> print;

  // Of firmware.
  std::string exe;
  std::vector<Range> ram;
  std::string rtos = "auto";  ///< Where its tasks come from.
  bool no_halt = false;
  bool no_verify = false;
  /// Tasks that wait are left out even in wall mode.
  bool only_running_tasks = false;
};

}  // namespace pmp
