#include "names/qualified_name.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace pmp {
namespace {

constexpr size_t kUnmatched = std::string_view::npos;
constexpr std::string_view kOperator = "operator";

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }
bool is_opening(char letter) { return letter == '<' || letter == '(' || letter == '[' || letter == '{'; }
bool is_closing(char letter) { return letter == '>' || letter == ')' || letter == ']' || letter == '}'; }

/// The length of what begins at `at` and only looks like a bracket, such as `operator<<` or `->`; otherwise 0.
size_t false_bracket_at(std::string_view text, size_t at) {
  if (text[at] != '-' && text[at] != 'o') return 0;
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("->")) return 2;
  if (!rest.starts_with(kOperator) || (at > 0 && is_word_letter(text[at - 1]))) return 0;
  for (const std::string_view sign :
       {"<=>", "<<=", ">>=", "<<", ">>", "<=", ">=", "<", ">", "()", "[]", ",", " new[]", " delete[]"}) {
    if (rest.substr(kOperator.size()).starts_with(sign)) return kOperator.size() + sign.size();
  }
  return 0;
}

/// The end of what begins at `at`: a letter, an operator's name, or a bracket with all that is in it.
size_t end_of_item(std::string_view text, size_t at) {
  size_t angles = 0;
  size_t others = 0;  // Within these, `<` and `>` may be comparisons.
  do {
    if (at == text.size()) return kUnmatched;
    if (const size_t length = false_bracket_at(text, at); length > 0) {
      at += length;
      continue;
    }
    const char letter = text[at++];
    const bool angle = letter == '<' || letter == '>';
    if (angle && others > 0) continue;
    size_t& depth = angle ? angles : others;
    if (is_opening(letter)) ++depth;
    if (is_closing(letter) && depth-- == 0) return kUnmatched;
  } while (angles + others > 0);
  return at;
}

std::string_view inside(std::string_view brackets) { return brackets.substr(1, brackets.size() - 2); }

std::vector<std::string_view> arguments_in(std::string_view brackets) {
  std::vector<std::string_view> arguments = split_outside_brackets(inside(brackets), ",");
  for (std::string_view& argument : arguments) argument = trim(argument);
  return arguments;
}

/// One spelling for GCC's `{lambda(int)#2}` and `<lambda(int)>`, and for clang's `$_1`.
std::string plain_word(std::string_view word) {
  if (word.starts_with("$_")) {
    if (const auto number = parse_integer<uint16_t>(word.substr(2)))
      return "{lambda#" + std::to_string(*number + 1) + "}";
  }
  if (word.starts_with("<lambda(")) return "{lambda}";
  if (word.starts_with("{lambda(")) return "{lambda" + std::string(word.substr(word.rfind(')') + 1));
  return std::string(trim(word));
}

/// The brackets of `text` match.
NamePart parse_part(std::string_view text) {
  size_t at = text.empty() ? 0 : end_of_item(text, 0);
  while (at < text.size() && !is_opening(text[at])) at = end_of_item(text, at);
  NamePart part{plain_word(text.substr(0, at))};
  while (at < text.size() && is_opening(text[at])) {
    const size_t end = std::min(end_of_item(text, at), text.size());
    if (text[at] == '<') part.arguments = arguments_in(text.substr(at, end - at));
    at = end;
  }
  part.suffix = text.substr(std::min(at, text.size()));
  return part;
}

bool is_unwritten_namespace(std::string_view word) {
  return word == "(anonymous namespace)" || word == "__cxx11" || word == "_V2" || word == "__1" || word == "__ndk1";
}

/// The type that a Rust method belongs to, from `Type`, `Type as Trait`, `impl Type` or `impl Trait for Type`. For a
/// type parameter or a built-in type, the trait says more.
std::string_view owner_of_method(std::string_view text) {
  if (text.starts_with("impl ")) text.remove_prefix(std::string_view("impl ").size());
  std::string_view trait;
  if (const auto halves = split_outside_brackets(text, " as "); halves.size() == 2) {
    text = halves[0];
    trait = halves[1];
  } else if (const auto others = split_outside_brackets(text, " for "); others.size() == 2) {
    text = others[1];
  }
  for (const std::string_view prefix : {"&", "*const ", "*", "mut ", "dyn "}) {
    if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  }
  return trait.empty() || split_outside_brackets(text, "::").size() > 1 ? text : trait;
}

}  // namespace

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  for (size_t at = 0; at < text.size();) {
    if (text[at] == separator[0] && text.substr(at).starts_with(separator)) {
      parts.push_back(text.substr(start, at - start));
      start = at += separator.size();
    } else if (at = end_of_item(text, at); at == kUnmatched) {
      return {};
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

std::vector<NamePart> parse_qualified_name(std::string_view name) {
  std::vector<NamePart> parts;
  for (const std::string_view text : split_outside_brackets(name, "::")) {
    if (!text.starts_with('<') || !text.ends_with('>') || text.starts_with("<lambda(")) {
      if (!is_unwritten_namespace(text)) parts.push_back(parse_part(text));
    } else if (!parts.empty() && !text.starts_with("<impl ")) {
      parts.back().arguments = arguments_in(text);
    } else {
      const std::vector<std::string_view> owner = split_outside_brackets(owner_of_method(inside(text)), "::");
      if (owner.size() > 1) parts.clear();
      for (const std::string_view each : owner) parts.push_back(parse_part(each));
    }
  }
  return parts;
}

}  // namespace pmp
