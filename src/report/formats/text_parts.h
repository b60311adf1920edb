#pragma once

#include <string>

#include "report/report.h"

// What the formats for people have in common.

namespace pmp {

struct Topic {
  std::string name;
  std::string text;
};

std::string program_of(const Profile& profile);
/// "pid 412, armhf", "cpu", "10.0 s", "987 samples at 99 Hz", "1.2 cores busy".
std::vector<std::string> headline_parts(const Summary& summary);
/// "hotspot (pid 412, armhf) · cpu · 10.0 s · 987 samples at 99 Hz · 1.2 cores busy".
std::string headline(const Summary& summary);
/// The same in bold, and wrapped to the terminal.
std::string headline_lines(const Summary& summary, const Style& style);
/// Breaks lines between words, unless `width` is 0. Each begins at column `indent`: the caller pads the first.
std::string wrapped(std::string_view text, size_t width, size_t indent = 0);
/// "987 · held 0.6 ms median, 1.1 ms p99, 2.3 ms max".
std::string describe_holds(const Tally& tally, const Histogram& holds);
/// What the footer says between the stops and the warnings.
std::vector<Topic> run_topics(const Summary& summary);
/// The warnings which say that the shares themselves are wrong, to stand above them.
std::string caveats(const Report& report, const Style& style);
/// Says which threads of `all` are not in `shown`: see Report::without_idle_threads().
std::string idle_note(const Report& all, const Report& shown, const Style& style);
/// The tally of stops, the count of stacks, and the other warnings.
std::string footer(const Report& report, const Style& style);
/// A line that starts with `topic` in a column of its own, wrapped to the terminal.
std::string topic_line(std::string_view topic, std::string_view text, const Style& style);
std::string warning_lines(const std::vector<Warning>& warnings, const Style& style);
/// "58.0 – 64.3", in a fixed width.
std::string format_interval(const Interval& interval);
/// Its interval for this run, or blanks if it has none.
std::string format_interval(const Estimate& estimate);
/// An estimate's `seconds`: "6.1 s", or without times "1,204".
std::string format_amount(const Profile& profile, double amount);
/// "time", "samples" or "weight".
std::string_view amount_title(const Profile& profile);
/// "crc.c:14", or else the module.
std::string place_of(const Label& label);
std::string padded(std::string_view text, size_t width);

}  // namespace pmp
