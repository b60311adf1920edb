#include <doctest/doctest.h>

#include "capture/call_guard.h"
#include "linux/short_count.h"

namespace pmp {
namespace {

/// Descriptor 3 is `first`, and any other is `second`.
std::optional<ShortCount> count_of(std::string_view call, const SyscallArguments& arguments, int64_t result,
                                   const OpenFile& first, const OpenFile& second = {}) {
  // At 0 a message, whose vector is at 32 and has parts of 600 and 400 bytes.
  Bytes memory;
  for (const uint64_t word : {0, 0, 32, 2, 0x9000, 600, 0xa000, 400}) put_number(memory, word, 8);
  const CallContext context{[&](Range range) { return memory.substr(range.start, range.size()); },
                            [&](uint64_t descriptor) { return descriptor == 3 ? first : second; },
                            [] { return std::optional<uint64_t>(3); }};
  return find_short_count(arch_x86_64(), syscall_named(call), arguments, result, context);
}

TEST_CASE("a writev or sendmsg was cut short if its vector holds more than it returned") {
  CHECK(count_of("writev", {3, 32, 2}, 999, {FileKind::pipe}));
  CHECK_FALSE(count_of("writev", {3, 32, 2}, 1000, {FileKind::pipe}));
  CHECK(count_of("sendmsg", {3, 0, 0}, 600, {FileKind::socket}));
  CHECK_FALSE(count_of("sendmsg", {3, 0, 0}, 1000, {FileKind::socket}));
}

TEST_CASE("if the descriptor is lost, a read of whole pages was cut short if any open file could have given more") {
  const auto read_gave = [](int64_t result, FileKind other) {
    const CallContext context{[](Range) { return Bytes(); },
                              [&](uint64_t descriptor) { return OpenFile{descriptor == 4 ? other : FileKind::pipe}; },
                              [] { return std::optional<uint64_t>(); },
                              [] {
                                return std::vector{0, 4};
                              }};
    return find_short_count(arch_aarch64(), syscall_named("read"), {0, 0, 1 << 20}, result, context);
  };
  CHECK(read_gave(8192, FileKind::endless));
  CHECK_FALSE(read_gave(8000, FileKind::endless));
  CHECK_FALSE(read_gave(8192, FileKind::socket));
}

TEST_CASE("a short count that needs no stop is no harm") {
  CHECK_FALSE(count_of("write", {3, 0, 9000}, 10, {FileKind::pipe, false}));
  CHECK_FALSE(count_of("read", {3, 0, 9000}, 10, {FileKind::socket}));
  CHECK_FALSE(count_of("recvfrom", {3, 0, 9000, 0}, 10, {FileKind::socket}));
  CHECK(count_of("recvfrom", {3, 0, 9000, 0x100}, 10, {FileKind::socket}));
  CHECK_FALSE(count_of("recvfrom", {3, 0, 9000, 0x100}, 10, {FileKind::socket, true, true}));
  const auto file_at = [](uint64_t position) {
    return OpenFile{.kind = FileKind::regular, .position = position, .size = 50};
  };
  CHECK(count_of("sendfile", {3, 4, 0, 9000}, 10, {FileKind::socket}, file_at(49)));
  CHECK_FALSE(count_of("sendfile", {3, 4, 0, 9000}, 10, {FileKind::socket}, file_at(50)));
}

TEST_CASE("only a call with no effect but its result may be repeated") {
  CHECK(count_of("read", {3, 0, 9000}, 4096, {FileKind::endless}).value().repeatable);
  CHECK(count_of("getrandom", {0, 9000}, 4096, {}).value().repeatable);
  CHECK_FALSE(count_of("write", {3, 0, 9000}, 4096, {FileKind::endless}).value().repeatable);
}

TEST_CASE("a harmed thread is left alone until its system time rests, and longer each time") {
  CallGuard guard(false);
  guard.observe(0, {});
  guard.note_short_count(0, "sendfile");
  guard.observe(kSecond / 2, {.cpu_time = 10 * kMillisecond, .system_time = 10 * kMillisecond});
  CHECK(guard.leaves_alone(kSecond + kMillisecond));
  CHECK_FALSE(guard.leaves_alone(2 * kSecond));
  guard.note_short_count(2 * kSecond, "sendfile");
  CHECK(guard.leaves_alone(5 * kSecond));
}

TEST_CASE("inferred samples follow the kernel's split of the time") {
  CallGuard guard(false);
  guard.observe(0, {});
  guard.observe(kSecond, {.cpu_time = 400 * kMillisecond, .system_time = 100 * kMillisecond});
  int in_call = 0;
  for (int i = 0; i < 100; ++i) in_call += guard.next_sample_is_in_call() ? 1 : 0;
  CHECK(in_call == 25);
}

TEST_CASE("a call that is repeated without getting far is given ever more time") {
  CallGuard guard(true);
  for (int i = 0; i < 20; ++i) guard.note_repeat(0, 10 * kMillisecond, "read", {65536, 4096, true});
  CHECK(guard.leaves_alone(10 * kSecond));
  guard.note_repeat(0, 10 * kMillisecond, "read", {65536, 60000, true});
  CHECK_FALSE(guard.leaves_alone(kMillisecond));
}

}  // namespace
}  // namespace pmp
