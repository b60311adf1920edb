#include "rsp/client/process_list.h"

#include <fmt/format.h>

#include <functional>
#include <map>
#include <memory>

#include "linux/proc_text.h"
#include "rsp/client/description.h"

namespace pmp {
namespace {

std::map<int, std::vector<int>> threads_by_process(Stub& stub) {
  return threads_in_table(stub.read_object("osdata", "threads"));
}

/// Those of `pids` for which `fits` accepts the start of /proc/PID/`file`.
std::vector<int> processes_where(Stub& stub, const std::vector<int>& pids, std::string_view file,
                                 const std::function<bool(ByteView)>& fits) {
  constexpr size_t kMostOpenFiles = 128;
  constexpr size_t kMostRead = 4096;
  const auto texts = std::make_shared<std::map<int, Bytes>>();
  for (size_t i = 0; i < pids.size(); ++i) {
    stub.files().read_start(
        fmt::format("/proc/{}/{}", pids[i], file), kMostRead,
        [texts, pid = pids[i]](const std::optional<Bytes>& text) { (*texts)[pid] = text.value_or(""); });
    if ((i + 1) % kMostOpenFiles == 0) stub.link().wait_for_replies();
  }
  stub.link().wait_for_replies();
  std::vector<int> found;
  for (const auto& [pid, text] : *texts) {
    if (fits(text)) found.push_back(pid);
  }
  return found;
}

}  // namespace

std::vector<int> list_processes(Stub& stub) {
  std::vector<int> pids;
  for (const auto& [pid, tids] : threads_by_process(stub)) pids.push_back(pid);
  return pids;
}

std::vector<int> threads_of_process(Stub& stub, int pid) { return threads_by_process(stub)[pid]; }

std::vector<int> processes_named(Stub& stub, const std::vector<int>& pids, std::string_view name) {
  return processes_where(stub, pids, "cmdline", [name](ByteView text) { return has_command(text, name); });
}

std::vector<int> processes_in_group(Stub& stub, int group) {
  return processes_where(stub, list_processes(stub), "stat", [group](ByteView text) {
    const auto stat = TaskStat::parse(text);
    return stat && stat->group == group;
  });
}

}  // namespace pmp
