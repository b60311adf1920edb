#include "pmp/demo/flame_lesson.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/units.h"

namespace pmp {
namespace {

/// The share of each chain of the subject's calls. In this order, a caller comes just before its callees.
using CallChains = std::map<std::vector<std::string>, double>;

bool is_of_subject(const Label& label) { return plain_name(label.name) != label.name; }

CallChains chains_of(Summary& summary) {
  CallChains chains;
  for (const StackTotal& stack : summary.stacks) {
    std::vector<std::string> chain;
    for (const Id id : summary.view.path(stack.stack)) {
      const Label& label = summary.view.labels()[id];
      if (!is_of_subject(label)) continue;
      chain.emplace_back(plain_name(label.name));
      chains[chain] += stack.weight / summary.weight;
    }
  }
  return chains;
}

void show_flame_graph(const CallChains& chains) {
  constexpr double kColumns = 76;
  std::vector<std::string> rows;
  std::vector<double> next{0};  // Where the next bar of each depth begins.
  for (const auto& [chain, share] : chains) {
    const size_t depth = chain.size() - 1;
    const double left = next[depth];
    next.resize(depth + 1);
    next[depth] += share;
    next.push_back(left);
    const auto first = static_cast<size_t>(std::lround(left * kColumns));
    const size_t width = static_cast<size_t>(std::lround((left + share) * kColumns)) - first;
    if (width < 2) continue;
    rows.resize(std::max(rows.size(), depth + 1));
    const std::string text = fmt::format("{} {:.0f}%", chain.back(), share * 100);
    rows[depth].resize(first, ' ');
    rows[depth] += fmt::format("[{:{}}]", text.substr(0, width - 2), width - 2);
  }
  for (const std::string& row : rows) Classroom::show(row);
  Classroom::gap();
}

void show_self_and_total(const Summary& summary) {
  Classroom::show(fmt::format("{:16}{:>7}{:>8}", "", "self", "total"));
  for (const Row& row : summary.rows) {
    if (!is_of_subject(row.label)) continue;
    Classroom::show(fmt::format("{:16}{:>7}{:>8}", plain_name(row.label.name), format_percent(row.self.share),
                                format_percent(row.total.share)));
  }
  Classroom::gap();
}

}  // namespace

void teach_flame_graph(Classroom& room) {
  room.say(
      "A program handles requests and saves a log, and both jobs call other functions. A sample counts as self for the "
      "one function that was running, and as total for that function and all its callers.");
  const Subject subject(Subject::Script::nested_calls);
  const Survey survey = room.survey(subject, {.samples = 1500, .equal_weights = true});
  Summary summary = survey.whole();
  show_self_and_total(summary);
  room.say(
      "The self column adds up to 100%, and the total column does not. main_loop does next to nothing itself, but "
      "everything happens within it. The program times its two jobs, which checks their totals:");
  Classroom::estimates_head();
  room.estimates(subject, summary, survey.notes);
  room.pause();

  room.say(
      "A flame graph shows the same samples. Each bar is a function, and below it are the functions that it calls:");
  CallChains chains = chains_of(summary);
  show_flame_graph(chains);
  room.say(
      "A bar's width is its total. The part of it with nothing below is its self. Left to right is not the order in "
      "time: bars are sorted, here by name. Some tools draw the same graph upside down.");
  room.pause();
  room.say(
      fmt::format("copy_bytes has two bars, because it has two callers: {} under build_reply, and {} under save_log. "
                  "The table adds "
                  "them up to {}. So use the table to find what is expensive, and the graph to find who calls it.",
                  format_percent(chains[{"main_loop", "handle_request", "build_reply", "copy_bytes"}]),
                  format_percent(chains[{"main_loop", "save_log", "copy_bytes"}]),
                  format_percent(estimate_of(summary, "copy_bytes").share)));
  room.say("pmp report --open shows the flame graph of your own last run.");
}

}  // namespace pmp
