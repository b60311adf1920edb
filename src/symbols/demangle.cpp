#include "symbols/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <optional>

#include "base/text.h"
#include "names/rust_symbol.h"

namespace pmp {
namespace {

std::string_view without_parameters(std::string_view name) {
  const size_t close = name.rfind(')');
  if (close == std::string_view::npos || name.find_first_of(":}>", close) != std::string_view::npos) return name;
  int depth = 0;
  for (size_t i = close + 1; i-- > 0;) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(' && --depth == 0) return name.substr(0, i);
  }
  return name;
}

/// Only template functions have their return type in the symbol.
std::string_view without_return_type(std::string_view name) {
  if (!name.ends_with('>')) return name;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    if (depth == 0 && name.substr(i).starts_with("operator")) break;
    if (contains("<([{", name.substr(i, 1))) ++depth;
    if (contains(">)]}", name.substr(i, 1))) --depth;
    if (name[i] == ' ' && depth == 0 && !name.substr(i).starts_with(" const::")) start = i + 1;
  }
  return name.substr(start);
}

}  // namespace

std::string_view without_clone_suffix(std::string_view symbol) {
  size_t end = symbol.size();
  for (const char* suffix :
       {".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm.", ".__uniq.", ".localalias"}) {
    end = std::min(end, symbol.find(suffix, 1));
  }
  return symbol.substr(0, end);
}

bool is_cold_part(std::string_view symbol) { return contains(symbol, ".cold"); }
bool is_split_part(std::string_view symbol) { return contains(symbol, ".part."); }

std::string readable_name(std::string_view symbol) {
  constexpr size_t kLongestSymbol = 1024;  // The demangler recurses, and refuses longer ones itself.
  std::string plain(without_clone_suffix(symbol));
  if (std::optional<std::string> rust = demangle_rust(plain)) return std::move(*rust);
  if (!plain.starts_with("_Z") || plain.size() > kLongestSymbol) return plain;
  const std::unique_ptr<char, decltype(&std::free)> full(abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr),
                                                         &std::free);
  if (!full) return plain;
  std::string name(without_return_type(without_parameters(full.get())));
  constexpr std::string_view kTag = "[abi:cxx11]";
  for (size_t at = name.find(kTag); at != std::string::npos; at = name.find(kTag)) name.erase(at, kTag.size());
  return name.empty() ? plain : name;
}

}  // namespace pmp
