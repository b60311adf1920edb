#include "rsp/client/process_choice.h"

#include "base/text.h"
#include "linux/proc_text.h"
#include "rsp/client/stop_reply.h"

namespace pmp {

int present_process(Stub& stub) {
  const Reply first = stub.link().call("qfThreadInfo");
  if (!first.data.starts_with('m')) return 0;
  return ThreadId::parse(cut(ByteView(first.data).substr(1), ',').first).value_or(ThreadId{}).pid;
}

int find_remote_process(Stub& stub, const std::string& name) {
  const Bytes list = stub.read_object("osdata", "processes");
  if (list.empty()) fail("this stub can't list processes; look for '{}' with ps, and give --pid", name);
  const std::vector<int> pids = processes_named(list, name);
  if (pids.empty()) fail("no process on the target is named '{}'; look for it there with ps, and give --pid", name);
  if (pids.size() == 1) return pids[0];
  std::vector<std::string> texts;
  texts.reserve(pids.size());
  for (const int pid : pids) texts.push_back(std::to_string(pid));
  fail("{} processes on the target are named '{}' ({}); choose one with --pid", pids.size(), name, join(texts, ", "));
}

void check_attachable(Stub& stub, int pid) {
  const Bytes status = stub.files().read_now(fmt::format("/proc/{}/status", pid));
  const std::string_view tracer = proc_field(status, "TracerPid");
  if (status.empty()) fail("no such process on the target: {}; look for it there with ps, or give --name", pid);
  if (tracer != "0") fail("process {} on the target is already traced by process {}; detach that first", pid, tracer);
  if (proc_field(status, "State").starts_with('T')) {
    fail("process {} on the target is stopped, and gdbserver would set it running; continue it first with kill -CONT",
         pid);
  }
}

}  // namespace pmp
