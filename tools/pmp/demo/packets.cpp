#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "pmp/demo/lessons.h"

namespace pmp {
namespace {

struct Exchange {
  std::string request;
  std::string reply;
};

/// By the start of the request. The first that fits counts.
constexpr std::array<std::pair<std::string_view, std::string_view>, 27> kMeanings{{
    {"qSupported", "Each side says what it can do."},
    {"QStartNoAckMode", "No more acknowledgements, so that many requests can travel at once."},
    {"QPassSignals", "These signals are to reach the program with no stop."},
    {"QProgramSignals", "These are to be delivered if they are pending at the detach."},
    {"QNonStop:0", "All-stop mode. This alone stops nothing."},
    {"QNonStop:1", "Non-stop mode, in which gdbserver answers while the program runs."},
    {"?", "Why has it stopped? In all-stop mode, asking stops every thread."},
    {"vStopped", "That stop is noted. Is there another?"},
    {"vCont;c", "Resume."},
    {"vCont;t", "Stop this thread."},
    {"vCont?", "Which ways of resuming are there?"},
    {"qfThreadInfo", "The first thread's id."},
    {"qsThreadInfo", "The next thread's id."},
    {"qXfer:features", "Which CPU is it, and how are its registers laid out?"},
    {"qXfer:siginfo", "Who sent the signal that stopped it? One from outside must not be lost."},
    {"qXfer:auxv", "Where the kernel has loaded the program."},
    {"vFile:setfs", "Paths are to mean what they mean to this process."},
    {"vFile:open", "Open a file on the target: /proc has the threads and the memory map."},
    {"vFile:pread", "Read it. A thread's files say whether it is running, with no stop."},
    {"vFile:readlink", "Where does this link lead? It gives the executable's path."},
    {"vFile:close", "Close a file."},
    {"vFile", "About a file on the target."},
    {"Hg", "The next requests are about this thread."},
    {"g", "Its registers: the program counter, the stack pointer and the rest."},
    {"m", "Memory, by address and length: a file's first bytes, or the stack."},
    {"D", "Detach, and leave the program running."},
    {"", "A question about the stub. An empty reply means that it does not know it."},
}};

std::string_view meaning_of(std::string_view request) {
  return std::find_if(kMeanings.begin(), kMeanings.end(),
                      [&](const auto& entry) { return request.starts_with(entry.first); })
      ->second;
}

/// Replies come in the order of the requests.
std::vector<Exchange> pair_up(const std::vector<std::string>& trace) {
  std::vector<Exchange> exchanges;
  size_t answered = 0;
  for (const std::string& line : trace) {
    const auto [direction, packet] = cut(cut(trim(line), ' ').second, ' ');
    if (direction == "->" && packet != "+") exchanges.push_back({std::string(packet), ""});
    if (direction == "<-" && !packet.starts_with('%') && answered < exchanges.size())
      exchanges[answered++].reply = packet;
  }
  return exchanges;
}

void show_exchange(const Classroom& room, const Exchange& exchange) {
  constexpr size_t kColumn = 35;
  Classroom::show(
      fmt::format("→ {:{}} ← {}", abbreviate(exchange.request, kColumn), kColumn, abbreviate(exchange.reply, kColumn)));
  Classroom::show("    " + room.style().dim(meaning_of(exchange.request)));
}

}  // namespace

void explain_packets(Classroom& room) {
  room.heading("The conversation with gdbserver");
  std::vector<std::string> trace;
  const Subject subject(Subject::Script::control_loop);
  room.survey(subject,
              {.rate = 50, .samples = 10, .on_packet = [&](const std::string& line) { trace.push_back(line); }});
  const std::vector<Exchange> all = pair_up(trace);
  const auto last_of = [&](auto end, std::string_view request) {
    return std::find_if(std::make_reverse_iterator(end), all.rend(),
                        [&](const Exchange& each) { return each.request == request; })
        .base();
  };
  const auto sample_end = last_of(all.end(), "vCont;c");
  const auto sample_start = std::max(last_of(sample_end, "QNonStop:0"), all.begin() + 1) - 1;

  room.say(
      "On a board, all that pmp has is gdbserver and its text protocol. It has just started one here. To set up, it "
      "sent these, each kind shown once:");
  std::set<std::string_view> explained{meaning_of("g"), meaning_of("qXfer:siginfo")};
  std::for_each(all.begin(), sample_start, [&](const Exchange& exchange) {
    if (explained.insert(meaning_of(exchange.request)).second) show_exchange(room, exchange);
  });
  Classroom::gap();
  room.pause();
  room.say(
      "This is one sample. All of it leaves in one write, the resume too, so the program is held no longer over a slow "
      "network than over a fast one:");
  std::for_each(sample_start, sample_end, [&](const Exchange& exchange) { show_exchange(room, exchange); });
  Classroom::gap();
  room.say("The host turns those registers and bytes into a backtrace while the program runs on. At the end:");
  show_exchange(room, all.back());
  Classroom::gap();
  room.pause();
}

}  // namespace pmp
