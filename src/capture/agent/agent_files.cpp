#include "capture/agent/agent_files.h"

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace pmp::agent {
namespace {

std::string path_of(const Arch& arch) { return fmt::format("{}/pmp-agent-{}", agent_directory(), arch.name); }

}  // namespace

std::string agent_directory() {
  const std::string beside(directory_name(read_link("/proc/self/exe")));
  const std::string built = beside + "/agents";
  return environment("PMP_AGENTS", is_directory(built) ? built : fmt::format("{}/lib/pmp", directory_name(beside)));
}

std::vector<std::string> carried_agents() {
  std::vector<std::string> names;
  for (const Arch* arch : all_archs()) {
    if (Fd::open(path_of(*arch))) names.emplace_back(arch->name);
  }
  return names;
}

Bytes read_agent(const Arch& arch) {
  if (std::optional<Bytes> content = read_file(path_of(arch))) return std::move(*content);
  const std::vector<std::string> carried = carried_agents();
  fail(
      "this pmp has no agent for {} (in {} it has {}); build it with scripts/quickstart, which installs the cross "
      "compilers, or give --no-agent",
      arch.name, agent_directory(), carried.empty() ? "none" : join(carried, ", "));
}

}  // namespace pmp::agent
