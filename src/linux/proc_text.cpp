#include "linux/proc_text.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/text.h"
#include "linux/signals.h"

namespace pmp {

std::optional<TaskStat> TaskStat::parse(std::string_view text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');  // The name may have anything in it.
  if (open == std::string_view::npos || close == std::string_view::npos || close < open) return std::nullopt;
  const std::vector<std::string_view> fields = split(trim(text.substr(close + 1)), ' ');
  constexpr size_t kFirst = 3;  // Numbered as in the manual page.
  if (fields.size() <= 41 - kFirst) return std::nullopt;
  const auto number = [&](size_t field) { return parse_integer(fields[field - kFirst]).value_or(0); };
  const auto small = [&](size_t field) { return static_cast<int>(number(field) & 0x7fffffff); };

  TaskStat stat;
  stat.name = text.substr(open + 1, close - open - 1);
  stat.state = fields[0][0];
  stat.parent = small(4);
  stat.group = small(5);
  constexpr uint64_t kKernelThreadFlag = 0x200000;
  stat.kernel_thread = (number(9) & kKernelThreadFlag) != 0;
  stat.page_faults = number(10) + number(12);
  stat.children_faults = number(11);
  stat.cpu_time = (Nanos{small(14)} + small(15)) * 10 * kMillisecond;
  stat.system_time = Nanos{small(15)} * 10 * kMillisecond;
  stat.children_user_time = Nanos{small(16)} * 10 * kMillisecond;
  stat.children_system_time = Nanos{small(17)} * 10 * kMillisecond;
  stat.start_time = number(22);
  stat.threads = static_cast<size_t>(small(20));
  stat.virtual_size = number(23);
  stat.start_stack = number(28);
  stat.cpu = small(39);
  stat.real_time_priority = small(41) == SCHED_DEADLINE ? 100 : small(40);
  if (fields.size() > 52 - kFirst) stat.wait_status = small(52);
  return stat;
}

Nanos TaskStat::age(std::string_view uptime) const {
  const auto [seconds, hundredths] = cut(cut(uptime, ' ').first, '.');
  const Nanos ticks =
      Nanos{parse_integer<int>(seconds).value_or(0)} * 100 + parse_integer<uint8_t>(hundredths).value_or(0);
  return ticks > 0 && static_cast<uint64_t>(ticks) > start_time
             ? (ticks - static_cast<Nanos>(start_time)) * 10 * kMillisecond
             : 0;
}

std::optional<SchedStat> SchedStat::parse(std::string_view text) {
  const auto [first, rest] = cut(trim(text), ' ');
  const auto [second, third] = cut(rest, ' ');
  const auto time = [](std::string_view field) {
    return static_cast<Nanos>(parse_integer(field).value_or(0) % kNever);
  };
  const uint64_t runs = parse_integer(third).value_or(0);
  return runs == 0 ? std::nullopt : std::optional(SchedStat{time(first), time(second), runs});
}

std::optional<Sleep> Sleep::parse(std::string_view text) {
  const std::vector<std::string_view> fields = split(trim(text), ' ');
  if (fields.size() != 3 && fields.size() != 9) return std::nullopt;
  const auto hex = [&](size_t i) { return parse_integer(cut(fields[i], 'x').second, 16).value_or(0); };
  Sleep sleep;
  sleep.syscall = parse_integer<int64_t>(fields[0]).value_or(-1);
  for (size_t i = 1; i + 2 < fields.size(); ++i) sleep.arguments[i - 1] = hex(i);
  sleep.sp = hex(fields.size() - 2);
  sleep.pc = hex(fields.size() - 1);
  return sleep.sp == 0 ? std::nullopt : std::optional(sleep);
}

bool says_running(std::string_view syscall) { return syscall.starts_with("running"); }

std::optional<Nanos> cpu_time_in(std::string_view text) {
  if (const auto stat = TaskStat::parse(text)) return stat->cpu_time;
  const auto sched = SchedStat::parse(text);
  return sched ? std::optional(sched->ran) : std::nullopt;
}

bool has_command(std::string_view command_line, std::string_view name) {
  // A daemon may have rewritten its arguments as one, with spaces.
  const std::string_view command = cut(command_line, '\0').first;
  return base_name(command) == name || base_name(cut(command, ' ').first) == name;
}

std::string_view proc_field(std::string_view text, std::string_view name) {
  for (const std::string_view line : split(text, '\n')) {
    const auto [key, value] = cut(line, ':');
    if (key == name) return trim(value);
  }
  return {};
}

uint64_t signal_set(std::string_view status, std::string_view field) {
  const std::string_view digits = proc_field(status, field);
  return parse_integer(digits.substr(digits.size() - std::min<size_t>(digits.size(), 16)), 16).value_or(0);
}

uint64_t pending_signals(std::string_view status) {
  return signal_set(status, "SigPnd") | signal_set(status, "ShdPnd");
}

std::string describe_wait_status(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return "was killed by " + signal_name({}, WTERMSIG(status));
}

int exit_code_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

}  // namespace pmp
