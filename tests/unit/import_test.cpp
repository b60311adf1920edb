#include <doctest/doctest.h>

#include "base/error.h"
#include "profile/gzip.h"
#include "profile/import/import.h"
#include "report/formats/profile_formats.h"

namespace pmp {
namespace {

using namespace std::string_literals;

Bytes converted(ByteView file, std::string_view format = "folded", ViewOptions view = {}) {
  const Profile profile = import_profile(file, "test");
  Report report(profile, {std::move(view)});
  return writer_for(profile_writers(), format_named(format)).write(report, {});
}

std::string complaint_about(ByteView file) {
  try {
    return "none: " + converted(file);
  } catch (const Error& error) {
    return error.what();
  }
}

Bytes widened(std::string_view ascii, bool big_endian) {
  Bytes wide;
  for (const char letter : ascii) wide += big_endian ? Bytes{'\0', letter} : Bytes{letter, '\0'};
  return wide;
}

constexpr std::string_view kClean = "main;a;worker_3 5\nmain;b 12\n";

}  // namespace

TEST_CASE("folded stacks as people save them") {
  const std::vector<Bytes> spellings{
      "main;b 12\r\nmain;a;worker 3 5\r\n",
      "main;b 12\rmain;a;worker 3 5",
      "\xef\xbb\xbfmain;b 12\n\xef\xbb\xbfmain;a;worker 3 5\n",
      "\xff\xfe" + widened(kClean, false),
      "\xfe\xff" + widened(kClean, true),
      widened(kClean, false),
      "# interval: 100\n// made by hand\n\n  main;b\t12  \n\n\nmain;a;worker 3\t5\n#main;b 7\n",
      "main;b 10.0\nmain; a ;worker 3;   5.00\nmain;b +2e0\nmain;c 0\n",
      "Stacks of the server\nmain;b 12\nmain;a;worker 3 5\n",
      "     12 b,main\n      5 worker 3,a,main\n      1 \n",
      "     12 main;b\n      5 main;a;worker_3\n",
      gzip("main;b 12\n") + gzip("main;a;worker 3 5\n")};
  for (const Bytes& spelling : spellings) CHECK(converted(spelling) == kClean);
  CHECK(converted("main;drop<[u8; 4]>;free 1") == "main;drop<[u8: 4]>;free 1\n");
  CHECK(converted("3 find<int, long>,main") == "main;find<int, long> 3\n");
  CHECK(converted("main;worker 3\t5") == "main;worker_3 5\n");
}

TEST_CASE("an ambiguous line is named") {
  for (const char* line : {"main;b 1,234", "main;b 1,5", "main;b 1.234.567", "main;b", "main;b 5 ms", "main;b -3",
                           "main;b 12%", "main;b nan", "main;b 1e999", "Total 14", "interval: 100"}) {
    const std::string complaint = complaint_about("main;a 1\r\n\r\n"s + line);
    CHECK_MESSAGE(contains(complaint, "line 3 ('"s + line + "')"), complaint);
  }
  CHECK(contains(complaint_about("main;a 1 2\nmain;b 3 4\n"), "line 1 ('main;a 1 2') ends in two numbers"));
  CHECK(contains(complaint_about("#0  f () at a.c:1\n#2  main () at a.c:9\n"), "line 2"));
  CHECK(contains(complaint_about("\xff\xfe" + widened("a 1\nb 2", false) + "\x00\xd8"s), "line 2"));
  CHECK(contains(converted("main;a 1\nSegmentation fault\n", "table"), "line 2 ('Segmentation fault') has no count"));
  CHECK(contains(complaint_about("Dear reader,\nthis is page 2\nof a letter\n"), "not a pmp recording"));
  CHECK(contains(complaint_about(gzip(kClean).substr(0, 20)), "cut short"));
}

TEST_CASE("weights are shown in few digits") {
  const Bytes table = converted("main;a 1234567890.5\nmain;b 12345\nmain;c 0.25\n", "table");
  CHECK((contains(table, " 1.23 G  a") && contains(table, " 12,345  b") && contains(table, " 0.25  c")));
}

TEST_CASE("the frames of gdb and eu-stack") {
  const Bytes gdb =
      "[New LWP 8]\n0x00007f01 in poll () from /lib/libc.so.6\n\n"
      "Thread 2 (Thread 0x7f21 (LWP 8) \"a \"b\"):\n"
      "#0  0x00007f01 in ?? () from /lib/libc.so.6\n"
      "#1  0x00007f02 in wait@@GLIBC_2.3.2 () from /lib/libc.so.6\n"
      "#2  <signal handler called>\n"
      "#3  std::function<void (int)>::operator() (this=0x5, text=0x6 \"x) at y:1\",\n    n=1) at f.h:590\n"
      "#4  0x00007f04 in (anonymous namespace)::run(int, char (*)(int)) const ()\n   from /lib/librun.so\n"
      "Thread 1 (process 7):\n"
      "#0  operator< (a=..., b=...) at C:/my src/main.cpp:12\n"
      "Backtrace stopped: previous frame inner to this frame (corrupt stack?)\n";
  const Bytes stacks =
      "(anonymous namespace)::run;std::function<void (int)>::operator();<signal handler called>;wait;[libc.so.6] 1\n"
      "[truncated];operator< 1\n";
  CHECK(converted(gdb) == stacks);
  CHECK(converted("\xff\xfe" + widened(gdb, false)) == stacks);
  CHECK(converted(gdb, "folded", {.by = ViewOptions::By::line, .split_threads = true, .threads = {"7"}}) ==
        "thread (7);[truncated];main.cpp:12 1\n");
  CHECK(converted(gdb, "folded", {.by = ViewOptions::By::module, .split_threads = true, .threads = {"8"}}) ==
        "a \"b (8);librun.so;[unknown];libc.so.6 1\n");
  CHECK(converted("#0\xc2\xa0 \x1b[34m0x01\x1b[m in \x1b[33mf\x1b[m (\x1b[36mn\x1b[m=1) at a.c:3") == "f 1\n");
  CHECK(converted("PID 7 - process\nTID 7:\n#0  0x01     - /bin/app\n#1  0x02 - 1 ns::f(int) - /bin/app\n    a.c:3:5\n"
                  "#2  0x03\n") == "[unknown];ns::f;[app] 1\n");
  // As pt-pmp saves them.
  CHECK(converted("TID 7:\n#0  0x01 crc - /app   /src/crc.c:12:5\nTID 8:\n#0  0x02 crc - /app   /src/crc.c:13:9\n") ==
        "crc 2\n");
  CHECK(converted("Thread 7 (LWP 7):\n#0 0x01 in crc at crc.c:12:5\nThread 8 (LWP 8):\n#0 0x02 in crc at crc.c:13\n") ==
        "crc 2\n");
}

TEST_CASE("whatever is in a pprof file, the result is a report or an error") {
  const Bytes packed = converted("Thread 1 (LWP 7 \"t\"):\n#0  f () at a.c:1\n#1  main () from /bin/app\n", "pprof");
  const Bytes good = gunzip(packed, 1 << 20);
  REQUIRE(converted(good) == "main;f 1\n");
  int refused = 0;
  for (size_t at = 0; at < good.size(); ++at) {
    for (const char byte : {'\0', '\x0a', '\x7f', '\xff'}) {
      Bytes damaged = good;
      damaged[at] = byte;
      refused += complaint_about(damaged).starts_with("cannot read test: ") ? 1 : 0;
    }
  }
  CHECK(refused > 100);
}

}  // namespace pmp
