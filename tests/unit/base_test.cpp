#include <doctest/doctest.h>

#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "base/units.h"
#include "symbols/demangle.h"

namespace pmp {

TEST_CASE("numbers survive the byte format, and an overrun is an error") {
  for (const int64_t value : {int64_t{0}, int64_t{-1}, int64_t{127}, int64_t{128}, INT64_MAX, INT64_MIN}) {
    Bytes bytes;
    put_signed_varint(bytes, value);
    CHECK(ByteCursor(bytes).signed_varint() == value);
    bytes.pop_back();
    CHECK_THROWS_AS(ByteCursor(bytes).signed_varint(), FormatError);
  }
  CHECK_THROWS_AS(ByteCursor("\xff\xff\xff\xff\x0f").sized(), FormatError);
}

TEST_CASE("names stay text") {
  CHECK(printable("naïve 名前") == "naïve 名前");
  CHECK(printable("\x1b[2J\n") == "\\x1b[2J\\x0a");
  CHECK(printable("\xc2\x9b|\xff|\xc0\x80|\xed\xa0\x80") == "\\xc2\\x9b|\\xff|\\xc0\\x80|\\xed\\xa0\\x80");
  CHECK(printable(printable("\x1b\xe2")) == printable("\x1b\xe2"));
  CHECK(abbreviate("αβγδεζηθ", 5) == "αβ…ηθ");
}

TEST_CASE("descriptors and devices are streams, and other files under /dev are not") {
  for (const char* path : {"-", "/dev/stderr", "/dev/fd/63", "/dev/null"}) CHECK(is_stream(path));
  for (const char* path : {"app.prof", "/dev/shm/app.prof"}) CHECK(!is_stream(path));
}

TEST_CASE("quantities as people type them") {
  CHECK(parse_duration("10", "-d") == 10 * kSecond);
  CHECK(parse_duration("500ms", "-d") == 500 * kMillisecond);
  CHECK(parse_duration("1.5 m", "-d") == 90 * kSecond);
  CHECK(parse_rate("1kHz", "-r") == 1000);
  CHECK(parse_percent("2%", "-p") == doctest::Approx(0.02));
  for (const char* wrong : {"", "-1", "nan", "inf", "1e99", "5 parsecs"})
    CHECK_THROWS_AS(parse_duration(wrong, "-d"), UsageError);
  CHECK(format_duration(999'700) == "1.0 ms");
  CHECK(with_commas(1234567) == "1,234,567");
}

TEST_CASE("symbols are shown as people write them") {
  CHECK(readable_name("_ZNK2ns5Thing4sizeEv") == "ns::Thing::size");
  CHECK(readable_name("_ZN2ns3mixIiEET_S1_.isra.0.cold") == "ns::mix<int>");
  CHECK(readable_name("_ZN5ThingclEi") == "Thing::operator()");
  CHECK(readable_name("_ZlsIiEvR1AT_") == "operator<< <int>");
  CHECK(readable_name("_Znwm") == "operator new");
  CHECK(readable_name("_ZN12_GLOBAL__N_11fEv") == "(anonymous namespace)::f");
  CHECK(readable_name("parse.part.0") == "parse");
  CHECK(readable_name("_Znonsense") == "_Znonsense");
}

}  // namespace pmp
