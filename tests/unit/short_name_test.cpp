#include <doctest/doctest.h>

#include <random>

#include "base/text.h"
#include "names/rust_symbol.h"
#include "names/short_name.h"

namespace pmp {

TEST_CASE("a short name has no template arguments, parameters or unwritten namespaces") {
  const std::vector<std::pair<std::string_view, std::string_view>> cases{
      {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >::append",
       "std::string::append"},
      {"std::__1::basic_string<wchar_t, std::__1::char_traits<wchar_t> >::~basic_string", "std::wstring::~wstring"},
      {"std::map<int, int, std::less<int>, std::allocator<std::pair<int const, int> > >::operator[]",
       "std::map::operator[]"},
      {"std::operator< <char, std::char_traits<char> >", "std::operator<"},
      {"std::operator<< <std::char_traits<char> >", "std::operator<<"},
      {"ns::Ptr<int>::operator->", "ns::Ptr::operator->"},
      {"ns::Pool::operator new[]", "ns::Pool::operator new[]"},
      {"ns::call<&ns::A::operator>, (1>2)>", "ns::call"},
      {"(anonymous namespace)::parse", "parse"},
      {"ns::load(std::vector<int> const&) const::{lambda(int)#2}::operator()", "ns::load::{lambda#2}::operator()"},
      {"main::$_1::operator()", "main::{lambda#2}::operator()"},
      {"ns::name[abi:v2]", "ns::name"},
      {"std::vector<int>::size@plt", "std::vector::size@plt"},
      {"mix<int>", "mix"},
      {"<app::Filter<T> as core::fmt::Debug>::fmt", "app::Filter::fmt"},
      {"<&mut u8 as app::Encode>::encode", "app::Encode::encode"},
      {"core::iter::range::<impl core::iter::Iterator for core::ops::Range<A>>::next", "core::ops::Range::next"},
      {"app::run::<fn() -> u8>::{closure#0}", "app::run::{closure#0}"},
      {"example.com/team/store.(*Tree[go.shape.int]).Insert", "store.(*Tree).Insert"}};
  for (const auto& [name, wanted] : cases) CHECK(short_name(name) == wanted);
}

TEST_CASE("what is no name of C++, Rust or Go is not shortened") {
  for (const std::string_view name : {"", "main", "<module>", "[libc.so.6+0x1e650]", "run (lib/app.py:12)", "a::b<",
                                      "a>::b", "::", "<script>alert(1)</script>", "java/util/HashMap.get"})
    CHECK(short_name(name) == name);
}

TEST_CASE("only the template arguments that tell names apart are kept") {
  using Names = std::vector<std::string>;
  CHECK(tell_apart({"std::vector<int, std::allocator<int> >::clear",
                    "std::vector<ns::Job*, std::allocator<ns::Job*> >::clear"}) ==
        Names{"std::vector<int>::clear", "std::vector<ns::Job*>::clear"});
  CHECK(tell_apart({"A<int, 1>::f<char>", "A<int, 2>::f<char>"}) == Names{"A<…, 1>::f", "A<…, 2>::f"});
  CHECK(tell_apart({"f<B<int> >", "f<B<long> >"}) == Names{"f<B<int>>", "f<B<long>>"});
  CHECK(tell_apart({"<a::B as a::Read>::go", "<a::B as a::Write>::go"}) ==
        Names{"<a::B as a::Read>::go", "<a::B as a::Write>::go"});
}

TEST_CASE("a cut keeps the function's own name") {
  CHECK(fit_name("company::product::Parser::next_token", 20) == "…Parser::next_token");
  CHECK(fit_name("company::product::Parser::next_token", 12) == "…next_token");
  CHECK(fit_name("company::Parser::run::{lambda#1}::operator()", 30) == "…run::{lambda#1}::operator()");
  CHECK(fit_name("ns::convert<ns::AVeryLongTypeName>", 16) == "…convert<ns::AV…");
}

TEST_CASE("any text can be shortened, told apart and cut to its width") {
  const std::vector<std::string_view> pieces{"<",    ">",     "(",  ")",         "[",  "]",     "{lambda(", "}",
                                             "::",   ",",     " ",  "operator",  "->", "std::", "basic_x",  "char",
                                             " as ", "impl ", "名", ">::_M_run", "$_", "a.b/"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded, so that the test can't fail by chance.
  std::string previous = "none";
  for (int round = 0; round < 20000; ++round) {
    std::string name;
    for (size_t count = random() % 12; count > 0; --count) name += pieces[random() % pieces.size()];
    const size_t width = random() % 20;
    const std::vector<std::string> both = tell_apart({name, previous});
    const bool good = display_width(fit_name(short_name(name), width)) <= width &&
                      (both[0] != both[1] || name == previous) && wrapped_lambda(name) != "";
    if (!good) FAIL(name);
    previous = name;
  }
}

TEST_CASE("the C library's functions have the names that programs call") {
  CHECK(public_c_name("__memcmp_avx2_movbe") == "memcmp");
  CHECK(public_c_name("__GI___libc_malloc") == "malloc");
  CHECK(public_c_name("__clock_nanosleep_time64") == "clock_nanosleep");
  CHECK(public_c_name("____strtod_l_internal") == "strtod");
  CHECK(public_c_name("__libc_start_main") == "__libc_start_main");
}

TEST_CASE("Rust's symbols are demangled in both schemes") {
  CHECK(demangle_rust("_ZN3app15Filter$LT$T$GT$5apply17h1794c7395816a15cE") == "app::Filter<T>::apply");
  CHECK(demangle_rust("_RNvNtCs1234_3app5radio4poll") == "app::radio::poll");
  CHECK(!demangle_rust("_ZN2ns5Thing4sizeEv"));
}

TEST_CASE("a Rust symbol that would take for ever to spell is left as it is") {
  // Each tuple holds the one before it twice, by references to its place in base 62.
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const auto symbol_of = [&](int tuples) {
    std::string path = "INvC1a1fTllE";
    size_t last = path.find('T');
    for (int i = 0; i < tuples; ++i) {
      const std::string back{'B', kDigits[(last - 1) / 62], kDigits[(last - 1) % 62], '_'};
      last = path.size();
      path.append("T").append(back).append(back).append("E");
    }
    return "_R" + path + "E";
  };
  CHECK(demangle_rust(symbol_of(1)) == "a::f::<(i32, i32), ((i32, i32), (i32, i32))>");
  CHECK(!demangle_rust(symbol_of(60)));
  CHECK(!demangle_rust("_RNvMINvC1a1fFGzzzzzzzzzz_EuEl1g"));
}

}  // namespace pmp
