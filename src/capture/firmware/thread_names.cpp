#include "capture/firmware/thread_names.h"

#include "base/text.h"
#include "rsp/client/stop_reply.h"

namespace pmp {
namespace {

/// Without the state that follows it: "Name: idle, State: Running" (OpenOCD), "CPU#0 [running]" (QEMU).
std::string without_state(std::string_view text) {
  constexpr size_t kLongestName = 64;
  if (text.starts_with("Name: ")) text.remove_prefix(6);
  for (const std::string_view mark : {",", ";", " [", " : "}) text = text.substr(0, text.find(mark));
  return std::string(trim(text.substr(0, kLongestName)));
}

std::string name_from_stub(Stub& stub, const std::string& thread) {
  if (thread.empty()) return "";
  if (stub.offers("qXfer:threads:read+")) {
    for (const auto& [each, name] : threads_in_list(stub.read_object("threads", ""))) {
      if (thread_number(each) == thread_number(thread)) return without_state(name);
    }
  }
  return name_in_extra_info(stub.link().call("qThreadExtraInfo," + thread));
}

}  // namespace

uint64_t thread_number(std::string_view thread) {
  const auto [first, second] = cut(thread, '.');
  return parse_integer(second.empty() ? first : second, 16).value_or(0);
}

std::vector<std::string> list_stub_threads(Stub& stub) {
  std::vector<std::string> threads = stub.list_threads(kMostStubThreads);
  if (!threads.empty() || !stub.offers("qXfer:threads:read+")) return threads;
  for (const auto& [thread, name] : threads_in_list(stub.read_object("threads", ""))) {
    if (is_thread_id(thread) && threads.size() < kMostStubThreads) threads.push_back(thread);
  }
  return threads;
}

std::string made_up_name(std::string_view thread) {
  return thread_number(thread) <= 1 ? "core" : fmt::format("task {:x}", thread_number(thread));
}

std::string ask_thread_name(Stub& stub, const std::string& thread, const std::string& otherwise) {
  const std::string name = name_from_stub(stub, thread);
  return name.empty() ? otherwise : name;
}

std::string name_in_extra_info(const Reply& reply) { return without_state(from_hex(reply.data).value_or("")); }

}  // namespace pmp
