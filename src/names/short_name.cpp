#include "names/short_name.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "base/text.h"
#include "names/qualified_name.h"

namespace pmp {
namespace {

constexpr std::string_view kPlt = "@plt";
/// How far into nested template arguments two names are compared.
constexpr int kDeepestArguments = 4;

/// `std::basic_string<char, ...>` is `std::string`, and likewise for streams and regular expressions.
void use_standard_aliases(std::vector<NamePart>& parts) {
  constexpr std::string_view kBasic = "basic_";
  if (parts.size() < 2 || parts[0].word != "std" || !parts[1].word.starts_with(kBasic)) return;
  NamePart& type = parts[1];
  if (type.arguments.empty() || (type.arguments[0] != "char" && type.arguments[0] != "wchar_t")) return;
  const std::string alias = (type.arguments[0] == "char" ? "" : "w") + type.word.substr(kBasic.size());
  if (parts.size() > 2 && parts[2].word == type.word) parts[2].word = alias;
  if (parts.size() > 2 && parts[2].word == "~" + type.word) parts[2].word = "~" + alias;
  type.word = alias;
  type.arguments.clear();
}

/// Empty for a name that is to stay as it is.
std::vector<NamePart> parts_of(std::string_view name) {
  const bool is_template = name.ends_with('>') && !name.starts_with('<');
  if (!contains(name, "::") && !is_template) return {};
  std::vector<NamePart> parts = parse_qualified_name(name);
  if (std::ranges::any_of(parts, [](const NamePart& part) { return part.word.empty(); })) return {};
  use_standard_aliases(parts);
  return parts;
}

/// A template argument, with its own arguments down to `depth`.
std::string short_type(std::string_view type, int depth) {  // NOLINT(misc-no-recursion): bounded by `depth`.
  const std::vector<NamePart> parts = parts_of(type);
  if (parts.empty()) return std::string(type);
  std::vector<std::string> words;
  for (const NamePart& part : parts) {
    std::string& word = words.emplace_back(part.word);
    if (depth == 0 || part.arguments.empty()) continue;
    std::vector<std::string> arguments;
    arguments.reserve(part.arguments.size());
    for (const std::string_view argument : part.arguments) arguments.push_back(short_type(argument, depth - 1));
    word += "<" + join(arguments, ", ") + ">";
  }
  return join(words, "::") + std::string(parts.back().suffix);
}

/// One template argument that is to be shown.
struct ShownArgument {
  size_t part;
  size_t index;
  int depth;
};

std::string spell(const std::vector<NamePart>& parts, const std::vector<ShownArgument>& shown) {
  std::vector<std::string> words;
  for (const NamePart& part : parts) {
    std::vector<std::string> arguments;
    for (const ShownArgument& each : shown) {
      if (each.part != words.size() || each.index >= part.arguments.size()) continue;
      arguments.resize(std::max(arguments.size(), each.index + 1), "…");
      arguments[each.index] = short_type(part.arguments[each.index], each.depth);
    }
    words.push_back(arguments.empty() ? part.word : part.word + "<" + join(arguments, ", ") + ">");
  }
  return join(words, "::");
}

/// `github.com/user/repo/pkg.Sort[go.shape.int]` is `pkg.Sort`.
std::string short_go_name(std::string_view name) {
  std::string text(name);
  if (const size_t open = text.find("[go.shape."), close = text.rfind(']');
      open != std::string::npos && close != std::string::npos && close > open) {
    text.erase(open, close + 1 - open);
  }
  const auto [host, path] = cut(text, '/');
  const bool has_host = contains(host, ".") && std::isalpha(static_cast<unsigned char>(host[0])) != 0;
  const bool is_function = contains(base_name(path), ".") && text.find_first_of(" :") == std::string::npos;
  return has_host && is_function ? std::string(base_name(path)) : text;
}

bool is_closure(std::string_view word) { return word.starts_with('{') || word == "operator()"; }

}  // namespace

std::string short_name(std::string_view name) {
  const std::string suffix(name.ends_with(kPlt) ? kPlt : "");
  name.remove_suffix(suffix.size());
  const std::vector<NamePart> parts = parts_of(name);
  return (parts.empty() ? short_go_name(name) : spell(parts, {})) + suffix;
}

std::vector<std::string> tell_apart(const std::vector<std::string_view>& names) {
  constexpr size_t kMostParts = 8;
  constexpr size_t kMostArguments = 6;
  std::vector<std::vector<NamePart>> parsed;
  std::set<std::pair<size_t, size_t>> places;
  for (const std::string_view name : names) {
    const std::vector<NamePart>& parts = parsed.emplace_back(parts_of(name));
    for (size_t part = 0; part < std::min(parts.size(), kMostParts); ++part) {
      for (size_t i = 0; i < std::min(parts[part].arguments.size(), kMostArguments); ++i) places.emplace(part, i);
    }
  }
  std::vector<ShownArgument> shown;
  const auto spell_all = [&] {
    std::vector<std::string> spelled;
    for (size_t i = 0; i < names.size(); ++i)
      spelled.push_back(parsed[i].empty() ? std::string(names[i]) : spell(parsed[i], shown));
    return spelled;
  };
  const auto count_different = [&] {
    const std::vector<std::string> spelled = spell_all();
    return std::set(spelled.begin(), spelled.end()).size();
  };
  // An argument is shown if it tells more names apart than the earlier and simpler ones do.
  size_t different = count_different();
  for (int depth = 0; depth <= kDeepestArguments; ++depth) {
    for (const auto& [part, index] : places) {
      if (different == names.size()) break;
      shown.push_back({part, index, depth});
      const size_t now = count_different();
      if (now <= different) shown.pop_back();
      different = std::max(different, now);
    }
  }
  std::vector<std::string> spelled = spell_all();
  const std::multiset all(spelled.begin(), spelled.end());
  for (size_t i = 0; i < names.size(); ++i) {
    if (all.count(spelled[i]) > 1) spelled[i] = names[i];
  }
  return spelled;
}

std::string fit_name(std::string_view name, size_t width) {
  if (display_width(name) <= width) return std::string(name);
  const std::vector<std::string_view> parts = split_outside_brackets(name, "::");
  if (parts.empty()) return abbreviate(name, width);
  // A closure is known by the function that it is in.
  size_t own = parts.size() - 1;
  while (own > 0 && is_closure(parts[own])) --own;
  const auto from = [&](size_t first) {
    return (first > 0 ? "…" : "") + std::string(name.substr(static_cast<size_t>(parts[first].data() - name.data())));
  };
  for (size_t first = 1; first <= own; ++first) {
    if (display_width(from(first)) <= width) return from(first);
  }
  const std::string rest = from(own);
  if (parts.size() == 1 && !contains(name, "<")) return abbreviate(name, width);
  return width == 0 ? "" : std::string(first_letters(rest, width - 1)) + "…";
}

std::string public_c_name(std::string_view name) {
  std::string_view rest = name;
  for (const std::string_view prefix : {"__GI_", "__libc_", "__vdso_"}) {
    if (rest.starts_with(prefix) && !contains(rest, "_start_")) rest.remove_prefix(prefix.size());
  }
  // The C library picks one of several variants of a function by the CPU or by the size of time_t, and
  // some of its functions only jump to an inner one.
  for (const std::string_view variant :
       {"_avx", "_evex", "_sse2", "_ssse3", "_sse4", "_erms", "_fma", "_neon", "_vfp", "_generic", "_simd", "_sve",
        "_time64", "_l_internal", "_internal", "_usercnt"}) {
    const size_t start = rest.find_first_not_of('_');
    const size_t at = rest.find(variant, start);
    if (rest.starts_with("__") && at != std::string_view::npos) rest = rest.substr(start, at - start);
  }
  return std::string(rest.empty() ? name : rest);
}

std::optional<std::string> wrapped_lambda(std::string_view name) {
  if (!name.starts_with("std::") || !(name.ends_with(">::_M_run") || name.ends_with(">::_M_invoke")))
    return std::nullopt;
  const bool of_thread = name.ends_with("_M_run");
  std::string_view type = name;
  for (int depth = 0; depth < kDeepestArguments && type.starts_with("std::"); ++depth) {
    const std::vector<NamePart> parts = parse_qualified_name(type);
    const auto wrapper = std::ranges::find_if(parts, [](const NamePart& part) { return !part.arguments.empty(); });
    if (wrapper == parts.end()) return std::nullopt;
    type = of_thread ? wrapper->arguments.front() : wrapper->arguments.back();
  }
  const std::vector<NamePart> parts = parse_qualified_name(type);
  if (parts.empty() || parts[0].word == "std" || !parts.back().word.starts_with("{lambda")) return std::nullopt;
  return spell(parts, {}) + "::operator()";
}

}  // namespace pmp
