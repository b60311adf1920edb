#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/units.h"
#include "names/short_name.h"
#include "report/formats/latency.h"
#include "report/formats/row_text.h"
#include "report/formats/text_parts.h"
#include "report/model/locks.h"
#include "report/model/pools.h"

namespace pmp {
namespace {

constexpr size_t kUsualEntries = 5;

std::string with_place(const Doing& doing) {
  return doing.function.short_name() + (doing.place.empty() ? "" : " (" + doing.place + ")");
}

std::string indented(std::string_view text, size_t indent, const Style& style) {
  return std::string(indent, ' ') + wrapped(text, text_width(style), indent + 2) + "\n";
}

std::string party_lines(const LockReport& lock, const Report& report, const Style& style) {
  struct Line {
    std::string_view role;
    const LockReport::Party* party;
    std::string thread;
    std::string function;
  };
  std::vector<Line> lines;
  size_t thread_width = 0;
  size_t function_width = 0;
  for (const auto& [role, parties] : {std::pair("waiting", &lock.waiters), std::pair("held by", &lock.holders)}) {
    for (size_t i = 0; i < std::min(parties->size(), report.options.limit.value_or(kUsualEntries)); ++i) {
      const LockReport::Party& party = (*parties)[i];
      const std::string function = !party.doing ? ""
                                   : report.options.full_names
                                       ? party.doing->function.name
                                       : fit_name(party.doing->function.short_name(), text_width(style) / 3);
      lines.push_back({i == 0 ? role : "", &party, party.thread.empty() ? "[unknown]" : party.thread, function});
      thread_width = std::max(thread_width, display_width(lines.back().thread));
      function_width = std::max(function_width, display_width(function));
    }
  }
  std::string text;
  for (const auto& [role, party, thread, function] : lines) {
    std::string note =
        party->thread.empty() ? "the lock did not say, or named no sampled thread" : "it has no stack of those moments";
    if (party->doing) {
      const bool waits = party >= lock.waiters.data() && party < lock.waiters.data() + lock.waiters.size();
      note = (party->doing->place.empty() ? "" : party->doing->place + "  ") +
             (waits ? fmt::format("{}, {:.0f}% of its time", format_seconds(party->share.seconds),
                                  party->share_of_own_time * 100)
                    : party->doing->state());
    }
    const std::string start =
        fmt::format("  {:7} {:>6}  {}  {}  {}", role, format_percent(party->share.share), format_interval(party->share),
                    padded(thread, thread_width), party->doing ? padded(function, function_width) + "  " : "");
    const bool fits = display_width(start) + display_width(note) <= text_width(style);
    text +=
        fits ? start + style.dim(note) + "\n" : finished_line(start) + std::string(18, ' ') + style.dim(note) + "\n";
  }
  return text;
}

std::string lock_section(const Report& report, const Style& style) {
  const Summary& summary = report.summary;
  if (!summary.profile.facts.has(fact::kLocksRead)) return "";  // A warning says why.
  const std::vector<LockReport> locks = find_locks(summary, PartyKind::pools);
  if (locks.empty()) return style.bold("locks") + " · no sample found a thread waiting for one\n\n";
  const size_t shown = std::min(locks.size(), report.options.limit.value_or(kUsualEntries));
  std::string text;
  for (size_t i = 0; i < shown; ++i) {
    const Catalog::Lock& lock = locks[i].lock;
    text += fmt::format(
        "{} · waited for {} in all\n{}\n",
        style.bold(lock.name.empty() ? lock_title(lock) : fmt::format("{} {}", name_of(lock.kind), lock.name)),
        format_seconds(locks[i].waited), party_lines(locks[i], report, style));
  }
  return shown == locks.size()
             ? text
             : text + style.dim(plural(locks.size() - shown, "more lock") + "; --limit shows more") + "\n\n";
}

std::string stall_lines(const Stall& stall, const Catalog& catalog, const Style& style) {
  constexpr size_t kMostOthers = 3;
  const bool is_deeper = stall.doing.function.name != stall.function.name;
  std::string text = indented(
      fmt::format("{} stayed in {} for {} ({} to {}) at {}, {}", catalog.threads[stall.thread].name,
                  is_deeper ? stall.function.short_name() : with_place(stall.doing), format_duration(stall.length),
                  format_duration(stall.shortest), format_duration(stall.longest), format_duration(stall.from),
                  is_deeper ? fmt::format("mostly in {}, {}", with_place(stall.doing), describe_state(stall))
                            : describe_state(stall)),
      2, style);
  if (stall.repeats > 1) {
    text +=
        indented(fmt::format("the longest of {}, {}", stall.repeats,
                             stall.period ? "one every " + format_duration(*stall.period) : "at no steady distance"),
                 6, style);
  }
  for (size_t i = 0; i < std::min(stall.meanwhile.size(), kMostOthers); ++i)
    text += indented("meanwhile " + describe_other(stall.meanwhile[i]), 6, style);
  return text;
}

std::string stall_section(const Report& report, const Style& style) {
  const Summary& summary = report.summary;
  if (!summary.profile.is_ordered()) return "";
  const Catalog& catalog = summary.profile.catalog;
  const std::vector<Stall> stalls = find_stalls(summary);
  const Pools pools(catalog);
  std::string text =
      fmt::format("{} · {}\n", style.bold("stalls"), stalls.empty() ? "none found" : with_commas(stalls.size()));
  std::set<std::pair<std::string, std::string>> kinds;
  const size_t most = report.options.limit.value_or(kUsualEntries);
  for (const Stall& stall : stalls) {
    if (kinds.emplace(pools.name_of(catalog.threads[stall.thread]), stall.function.name).second && kinds.size() <= most)
      text += stall_lines(stall, catalog, style);
  }
  if (kinds.size() > most)
    text += style.dim(fmt::format("  and {}; --limit shows more", plural(kinds.size() - most, "other kind"))) + "\n";
  const std::string limits =
      fmt::format("At {}, a stall under {} can be missed; a higher --rate sees shorter ones.{}",
                  format_rate(summary.achieved_rate()), format_duration(shortest_visible_stall(summary)),
                  summary.profile.is_wall() ? "" : " Stalls in which a thread is blocked need --mode wall.");
  return text + "  " + style.dim(wrapped(limits, text_width(style), 2)) + "\n\n";
}

}  // namespace

std::string describe_state(const Stall& stall) {
  return stall.lock.empty() ? stall.doing.state() : "waiting for " + stall.lock;
}

std::string describe_other(const Stall::Other& other) {
  return fmt::format("{} {} {}, {}", other.thread, other.holds_the_lock ? "held the lock in" : "was in",
                     with_place(other.doing), other.doing.state());
}

std::string latency_sections(const Report& report, const Style& style) {
  return (report.options.locks ? lock_section(report, style) : "") +
         (report.options.stalls ? stall_section(report, style) : "");
}

}  // namespace pmp
