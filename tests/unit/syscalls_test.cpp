#include <doctest/doctest.h>

#include <set>

#include "base/text.h"
#include "linux/seccomp.h"
#include "linux/syscall_effects.h"
#include "linux/syscall_harm.h"
#include "run/facts.h"

namespace pmp {
namespace {

Sleep sleep_in(const Arch& arch, std::string_view name, const SyscallArguments& arguments = {}) {
  const int64_t number = syscall_number(arch, name);
  REQUIRE(number >= 0);
  return {number, arguments, 0x7000, 0x1000};
}

TEST_CASE("each effect is declared once, for a call that some CPU has") {
  std::set<std::string_view> seen;
  for (const auto& group : syscall_effects::kGroups) {
    for (const std::string_view name : split(group.names, ' ')) {
      CAPTURE(name);
      CHECK(seen.insert(name).second);
      CHECK(std::ranges::any_of(all_archs(), [&](const Arch* arch) { return syscall_number(*arch, name) >= 0; }));
    }
  }
}

TEST_CASE("a sleep that pmp does not know is unsafe") {
  const Arch& arch = arch_x86_64();
  CHECK(sleep_survives_stop(arch, sleep_in(arch, "futex"), ""));
  CHECK_FALSE(sleep_survives_stop(arch, sleep_in(arch, "ioctl"), ""));
  CHECK_FALSE(sleep_survives_stop(arch, sleep_in(arch, "stat"), ""));  // It sleeps only in file systems like FUSE.
  CHECK_FALSE(sleep_survives_stop(arch, {9999}, ""));
  CHECK(sleep_survives_stop(arch, sleep_in(arch, "read"), "pipe:[7]"));
  CHECK_FALSE(sleep_survives_stop(arch, sleep_in(arch, "read"), "socket:[7]"));
  CHECK_FALSE(sleep_survives_stop(arch, sleep_in(arch, "read"), "/dev/ttyS0"));
}

TEST_CASE("on 32-bit ARM, call 0 is unknown unless the wait channel tells") {
  CHECK(sleep_survives_stop(arch_i386(), {0}, ""));
  CHECK_FALSE(sleep_survives_stop(arch_armhf(), {0}, ""));
  CHECK_FALSE(sleep_survives_stop(arch_armhf(), {0}, "", "do_epoll_wait"));
  CHECK(sleep_survives_stop(arch_armhf(), {0}, "", "futex_wait_queue_me"));
  CHECK(sleep_survives_stop(arch_armhf(), {0}, "", "poll_schedule_timeout.constprop.0"));
}

TEST_CASE("i386's socketcall and ipc are the calls that they select") {
  const Arch& arch = arch_i386();
  CHECK(syscall_of(arch, sleep_in(arch, "socketcall", {10})).name == "recv");
  CHECK(syscall_of(arch, sleep_in(arch, "ipc", {0x1000c})).name == "msgrcv");
  CHECK(syscall_of(arch, sleep_in(arch, "ipc", {1})).effect == StopEffect::eintr);
  CHECK(syscall_of(arch, sleep_in(arch, "ipc", {99})).effect == StopEffect::unknown);
}

TEST_CASE("under seccomp, only a stop that leads to restart_syscall can be fatal") {
  const Arch& arch = arch_x86_64();
  const std::string filtered = "CapBnd:\tff\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t1\n";
  const Sleep poll = sleep_in(arch, "poll");
  CHECK(stop_may_be_fatal(arch, poll, filtered));
  CHECK(stop_may_be_fatal(arch, std::nullopt, filtered));
  CHECK(stop_may_be_fatal(arch, sleep_in(arch, "futex", {0, 128, 0, 0x5000}), filtered));
  CHECK_FALSE(stop_may_be_fatal(arch, sleep_in(arch, "futex", {0, 128}), filtered));
  CHECK_FALSE(stop_may_be_fatal(arch, sleep_in(arch, "clock_nanosleep", {1, 1}), filtered));
  CHECK_FALSE(stop_may_be_fatal(arch, sleep_in(arch, "restart_syscall"), filtered));
  CHECK_FALSE(stop_may_be_fatal(arch, poll, "Seccomp:\t0\n"));
  CHECK_FALSE(stop_may_be_fatal(arch, poll, "Seccomp:\t1\n"));
  CHECK(stop_may_be_fatal(arch_armhf(), Sleep{0}, filtered));

  // A container's filter, which the tracer has too; one on top of that; and a kernel that does not count them.
  CHECK_FALSE(stop_may_be_fatal(arch, poll, filtered, filtered));
  CHECK(stop_may_be_fatal(arch, poll, "CapBnd:\tff\nNoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t2\n", filtered));
  CHECK(stop_may_be_fatal(arch, poll, "Seccomp:\t2\n", "Seccomp:\t2\n"));
}

TEST_CASE("harm of one kind adds up, also when runs are merged") {
  Facts first;
  first.add(fact::kHarmed, {"a|b\n", "sendfile", Harm::Effect::short_count});
  first.add(fact::kHarmed, {"a|b\n", "sendfile", Harm::Effect::short_count});
  Facts second = first;
  second.add(fact::kHarmed, {"net", "", Harm::Effect::eintr, 5});
  const std::vector<Harm> harms = Facts::merge({&first, &second}).harms(fact::kHarmed);
  REQUIRE(harms.size() == 2);
  CHECK(harms[0].encode() == "4|short count|sendfile|a|b\\x0a");
  CHECK(harms[1].encode() == "5|EINTR||net");
}

TEST_CASE("harm to very many threads is all counted, in a list of bounded length") {
  Facts facts;
  for (int i = 0; i < 500; ++i) facts.add(fact::kHarmed, {std::to_string(i), "recv", Harm::Effect::eintr});
  uint64_t total = 0;
  for (const Harm& harm : facts.harms(fact::kHarmed)) total += harm.count;
  CHECK(total == 500);
  CHECK(facts.harms(fact::kHarmed).size() < 60);
}

}  // namespace
}  // namespace pmp
