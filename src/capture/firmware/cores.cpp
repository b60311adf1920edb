#include "capture/firmware/cores.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "capture/firmware/thread_names.h"

namespace pmp {
namespace {

/// "rp2040.core0" (OpenOCD), "machine-0.cpu1" (Renode), or the name that pmp makes up for a thread without one.
bool is_named_like_core(const Core& core) {
  std::string name = core.name;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return contains(name, "core") || contains(name, "cpu") || contains(name, "hart") || name == made_up_name(core.thread);
}

}  // namespace

std::vector<Core> list_cores(Stub& stub) {
  std::vector<Core> cores;
  const std::vector<std::string> threads =
      stub.options().rtos == "server" ? std::vector<std::string>() : list_stub_threads(stub);
  // A probe numbers its cores from 1, and mostly gives a task the address of its control block.
  const auto is_small = [&](const std::string& thread) { return thread_number(thread) - 1 < threads.size(); };
  if (stub.is_emulator() || (threads.size() > 1 && std::ranges::all_of(threads, is_small))) {
    for (const std::string& thread : threads)
      cores.push_back({thread, ask_thread_name(stub, thread, made_up_name(thread))});
  }
  if (cores.empty() || (!stub.is_emulator() && !std::ranges::all_of(cores, is_named_like_core))) return {Core()};
  return cores;
}

void drop_cores_that_run_on(Stub& stub, std::vector<Core>& cores, CaptureQueue& queue) {
  if (cores.size() < 2 || stub.is_emulator()) return;
  const auto registers_of = [&](const Core& core) {
    stub.link().send("Hg" + core.thread);
    return stub.link().call("g").data;
  };
  const Bytes last = registers_of(cores.back());
  if (last != registers_of(cores[0])) return;
  queue.set(fact::kCoresUnseen, static_cast<int64_t>(cores.size() - 1));
  cores.resize(1);
}

}  // namespace pmp
