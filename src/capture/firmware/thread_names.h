#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rsp/client/stub.h"

// What a bare-metal stub says about its threads, which are cores or tasks.

namespace pmp {

constexpr size_t kMostStubThreads = 1024;

/// The number in a thread's id, which a stub spells in several ways: with and without zeros and a process.
uint64_t thread_number(std::string_view thread);

/// Waits. Their ids. pyOCD has them only in its XML list.
std::vector<std::string> list_stub_threads(Stub& stub);

/// For a thread that the stub has no name for.
std::string made_up_name(std::string_view thread);

/// Waits. The stub's name for a thread, or `otherwise` if the stub has none.
std::string ask_thread_name(Stub& stub, const std::string& thread, const std::string& otherwise);

/// The name in a reply to qThreadExtraInfo. Empty if there is none.
std::string name_in_extra_info(const Reply& reply);

}  // namespace pmp
