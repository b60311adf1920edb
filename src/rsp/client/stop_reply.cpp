#include "rsp/client/stop_reply.h"

#include <fmt/format.h>

#include "base/text.h"

namespace pmp {

bool is_thread_id(std::string_view text) {
  constexpr size_t kLongestId = 34;
  return !text.empty() && text.size() <= kLongestId &&
         text.find_first_not_of("0123456789abcdefABCDEFp.") == std::string_view::npos;
}

std::optional<ThreadId> ThreadId::parse(std::string_view text) {
  const auto [first, second] = text.starts_with('p') ? cut(text.substr(1), '.') : std::pair(text, text);
  const auto pid = parse_integer<int>(first, 16);
  const auto tid = parse_integer<int>(second, 16);
  return pid > 0 && tid > 0 ? std::optional(ThreadId{*pid, *tid, text.starts_with('p')}) : std::nullopt;
}

std::string ThreadId::text() const {
  return qualified ? fmt::format("p{:x}.{:x}", pid, tid) : fmt::format("{:x}", tid);
}

std::optional<StopReply> StopReply::parse(std::string_view text) {
  if (text.empty() || !contains("TSWXNw", text.substr(0, 1))) return std::nullopt;
  StopReply stop;
  if (text[0] == 'W' || text[0] == 'X') {
    const auto [code, process] = cut(text.substr(1), ';');
    const int number = parse_integer<uint8_t>(code, 16).value_or(0);
    stop.kind = Kind::ended;
    stop.signal = text[0] == 'X' ? number : 0;
    stop.wait_status = text[0] == 'W' ? number << 8 : gdb_signal::to_linux(number);
    stop.thread.pid = parse_integer<int>(cut(process, ':').second, 16).value_or(0);
  }
  if ((text[0] != 'T' && text[0] != 'S') || text.size() < 3) return stop;
  stop.kind = Kind::stopped;
  stop.signal = parse_integer<uint8_t>(text.substr(1, 2), 16).value_or(0);
  for (const std::string_view pair : split(text.substr(3), ';')) {
    const auto [key, value] = cut(pair, ':');
    if (key == "thread") stop.thread = ThreadId::parse(value).value_or(ThreadId{});
    if (key == "thread" && is_thread_id(value)) stop.thread_text = value;
    if (key == "exec" || pair == "reason:exec") stop.kind = Kind::exec;
    if (key == "swbreak") stop.reason = Reason::breakpoint;
    if (key == "vforkdone") stop.reason = Reason::vfork_done;
    if (key == "fork" || key == "vfork") {
      stop.reason = Reason::fork;
      stop.child = ThreadId::parse(value).value_or(ThreadId{}).pid;
    }
    const auto number = parse_integer<uint32_t>(key, 16);
    const auto bytes = number && value.size() <= 16 ? from_hex(value) : std::nullopt;
    if (bytes) stop.expedited.emplace_back(*number, *bytes);
  }
  return stop;
}

std::optional<uint64_t> StopReply::register_value(const Arch& arch, uint32_t number) const {
  for (const auto& [each, value] : expedited) {
    if (each == number) return arch.load(value) & arch.word_mask();
  }
  return std::nullopt;
}

}  // namespace pmp
