#include "names/rust_symbol.h"

// Otherwise libiberty declares basename() in a way that clashes with the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csetjmp>

namespace pmp {
namespace {

constexpr size_t kLongestRustName = 4096;

/// v0 symbols refer back to their own parts, so a short one can stand for a name of any length. The demangler has no
/// limit on that, and its callback has no way to stop it but a jump.
struct RustName {
  std::array<char, kLongestRustName> text;
  size_t size = 0;
  std::jmp_buf too_long;

  static void append(const char* piece, size_t length, void* opaque) {
    RustName& name = *static_cast<RustName*>(opaque);
    if (length > name.text.size() - name.size) std::longjmp(name.too_long, 1);  // NOLINT(cert-err52-cpp)
    std::copy_n(piece, length, name.text.data() + name.size);
    name.size += length;
  }

  bool read(const char* symbol) {
    if (setjmp(too_long) != 0) return false;  // NOLINT(cert-err52-cpp)
    return rust_demangle_callback(symbol, 0, append, this) != 0;
  }
};

/// `FG` or `DG` and a number in base 62 declare that many lifetimes. The demangler counts up to the number even where
/// it prints nothing.
bool may_bind_many_lifetimes(std::string_view symbol) {
  constexpr ptrdiff_t kMostDigits = 3;
  for (size_t at = symbol.find('G', 1); at != std::string_view::npos; at = symbol.find('G', at + 1)) {
    if (symbol[at - 1] != 'F' && symbol[at - 1] != 'D') continue;
    const std::string_view rest = symbol.substr(at + 1);
    const auto* end = std::ranges::find_if(rest, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    if (end != rest.end() && *end == '_' && end - rest.begin() > kMostDigits) return true;
  }
  return false;
}

}  // namespace

bool is_rust_symbol(std::string_view symbol) {
  if (symbol.starts_with("_R")) return symbol.size() > 2 && (symbol[2] == 'N' || symbol[2] == 'I');
  constexpr size_t kHashLength = std::string_view("17h0123456789abcdefE").size();
  return symbol.starts_with("_ZN") && symbol.ends_with('E') && symbol.size() > kHashLength &&
         symbol.substr(symbol.size() - kHashLength).starts_with("17h");
}

std::optional<std::string> demangle_rust(std::string_view symbol) {
  if (!is_rust_symbol(symbol) || symbol.size() > kLongestRustName) return std::nullopt;
  if (symbol.starts_with("_R") && may_bind_many_lifetimes(symbol)) return std::nullopt;
  RustName name;
  if (!name.read(std::string(symbol).c_str()) || name.size == 0) return std::nullopt;
  return std::string(name.text.data(), name.size);
}

}  // namespace pmp
