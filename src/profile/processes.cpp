#include "profile/processes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <set>

namespace pmp {
namespace {

std::string process_key(size_t index) { return fmt::format("processes-{}", index); }

bool needs_quotes(std::string_view word) {
  return word.empty() || std::ranges::any_of(word, [](char letter) {
           const auto code = static_cast<unsigned char>(letter);
           return code < 0x80 && std::isalnum(code) == 0 && !contains("_-+=.,:/@%", {&letter, 1});
         });
}

/// How much a word of a command line says about the work, most first.
enum class WordKind : uint8_t { program, file, operand, option };

WordKind kind_of_word(const std::vector<std::string_view>& words, size_t index) {
  if (index == 0) return WordKind::program;
  if (words[index].starts_with('-')) return WordKind::option;
  const bool is_output = words[index - 1] == "-o" || words[index - 1].starts_with("-M");
  return base_name(words[index]).find('.', 1) != std::string_view::npos && !is_output ? WordKind::file
                                                                                      : WordKind::operand;
}

}  // namespace

std::string shorten_command(std::string_view command, size_t width) {
  constexpr std::string_view kGap = "…";
  if (command.size() <= width) return std::string(command);
  const std::vector<std::string_view> words = split(command, ' ');
  std::vector<std::string> kept(words.size());
  std::set<std::string_view> seen;
  size_t used = 0;
  for (const WordKind kind : {WordKind::program, WordKind::file, WordKind::operand, WordKind::option}) {
    for (size_t i = 0; i < words.size(); ++i) {
      if (kind_of_word(words, i) != kind || !seen.insert(base_name(words[i])).second) continue;
      const bool drops_directory = kind == WordKind::program || (kind == WordKind::file && words[i].size() > width / 2);
      const std::string word = abbreviate(drops_directory ? base_name(words[i]) : words[i], width / 2);
      // With room for a gap after it.
      if (used + word.size() + kGap.size() + 2 > width) continue;
      used += word.size() + kGap.size() + 2;
      kept[i] = word;
    }
  }
  std::vector<std::string> parts;
  for (const std::string& word : kept) {
    if (!word.empty() || parts.empty() || parts.back() != kGap) parts.emplace_back(word.empty() ? kGap : word);
  }
  return join(parts, " ");
}

RecordedProcess recorded_form(const ProcessInfo& process) {
  std::vector<std::string> words;
  // A process that sets its own title pads it with zeros.
  std::string_view rest(process.arguments.data(), process.arguments.find_last_not_of('\0') + 1);
  while (!rest.empty()) {
    const auto [word, after] = cut(rest, '\0');
    words.push_back(printable(needs_quotes(word) && !words.empty() ? shell_quoted(word) : std::string(word)));
    rest = after;
  }
  return {process.pid, printable(process.name), shorten_command(join(words, " "), kLongestCommand)};
}

void add_process(Facts& facts, const RecordedProcess& process) {
  constexpr size_t kLongestValue = 8000;
  const std::string line = fmt::format("{} {} {}", process.pid, to_hex(process.name), process.command);
  const Facts::Map& all = facts.all();
  size_t index = 0;
  // Only the last key has room.
  for (size_t step = kMostProcessKeys / 2; step > 0; step /= 2)
    index += all.contains(process_key(index + step)) ? step : 0;
  const auto last = all.find(process_key(index));
  if (last == all.end()) return facts.store(process_key(index), line);
  if (last->second.size() + line.size() < kLongestValue) return facts.store(last->first, last->second + "\n" + line);
  if (index + 1 < kMostProcessKeys) facts.store(process_key(index + 1), line);
}

std::vector<RecordedProcess> processes_in(const Facts& facts) {
  std::vector<RecordedProcess> processes;
  for (size_t index = 0; index < kMostProcessKeys; ++index) {
    const auto found = facts.all().find(process_key(index));
    if (found == facts.all().end()) break;
    for (const std::string_view line : split(found->second, '\n')) {
      const auto [pid, rest] = cut(line, ' ');
      const auto [name, command] = cut(rest, ' ');
      if (const auto id = parse_integer<int>(pid))
        processes.push_back({*id, printable(from_hex(name).value_or("")), shorten_command(command, kLongestCommand)});
    }
  }
  return processes;
}

}  // namespace pmp
