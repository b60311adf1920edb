#include "report/model/process_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "profile/processes.h"
#include "report/model/pools.h"

namespace pmp {
namespace {

/// The programs that have had one process id, through execs or because the id was used again.
struct Programs {
  std::map<std::string, std::string> commands;  ///< By name.
  std::string last_name;
};

std::map<int, Programs> programs_by_pid(const Profile& profile) {
  std::map<int, Programs> all;
  for (const Catalog::Thread& thread : profile.catalog.threads) {
    if (thread.tid == thread.pid) all[thread.pid].last_name = thread.name;
  }
  for (const RecordedProcess& process : processes_in(profile.facts)) {
    Programs& programs = all[process.pid];
    programs.last_name = process.name;
    std::string& command = programs.commands[process.name];
    if (!contains(command, process.command) && command.size() <= kLongestCommand)
      command += (command.empty() ? "" : " ; ") + process.command;
  }
  return all;
}

}  // namespace

std::vector<Label> labels_of_threads(const Profile& profile, const ViewOptions& options) {
  std::map<int, Programs> all = programs_by_pid(profile);
  const Pools pools(profile.catalog);
  std::vector<Label> labels;
  for (const Catalog::Thread& thread : profile.catalog.threads) {
    Programs& programs = all[thread.pid];
    if (programs.last_name.empty()) {
      const bool is_chosen = profile.facts.has(fact::kProgram) && profile.facts.number(fact::kPid) == thread.pid;
      programs.last_name = is_chosen ? printable(profile.facts.text(fact::kProgram)) : thread.name;
    }
    const std::string& program = programs.commands.contains(thread.name) ? thread.name : programs.last_name;
    if (options.by == ViewOptions::By::pool) {
      labels.push_back({pools.name_of(thread)});
      continue;
    }
    const bool by_thread = options.by == ViewOptions::By::thread;
    Label& label = labels.emplace_back(Label{by_thread ? thread.name : program});
    if (label.name.empty()) label.name = fmt::format("[{}]", name_of(options.by));
    if (const int id = by_thread ? thread.tid : thread.pid; id != 0) label.name += fmt::format(" ({})", id);
    label.pid = thread.pid;
    if (const auto known = programs.commands.find(program); known != programs.commands.end())
      label.command = known->second;
  }
  return labels;
}

bool has_several_processes(const Profile& profile) {
  const std::vector<RecordedProcess> processes = processes_in(profile.facts);
  const auto is_another = [&](const RecordedProcess& process) { return process.pid != processes[0].pid; };
  return profile.facts.has(fact::kAllProcesses) || std::ranges::any_of(processes, is_another);
}

std::vector<UnsampledProcess> unsampled_processes(const Facts& facts) {
  std::vector<UnsampledProcess> processes;
  for (const std::string& line : facts.list(fact::kUnsampledProcesses)) {
    const auto [time, name] = cut(line, ' ');
    processes.push_back({std::string(name), std::max<Nanos>(parse_integer<Nanos>(time).value_or(0), 0)});
  }
  return processes;
}

}  // namespace pmp
