#include <doctest/doctest.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "base/environment.h"
#include "rsp/client/downloader.h"
#include "scripted_stub.h"

namespace pmp {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs while the environment changes.
/// A stub with no process and one file, and no cache that could keep it.
struct FileServer {
  FileServer() {
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    script.files["/lib/a.so"] = content;
  }
  FileServer(const FileServer&) = delete;
  FileServer& operator=(const FileServer&) = delete;
  ~FileServer() { setenv("XDG_CACHE_HOME", cache.c_str(), 1); }

  static Bytes text_of(const Fd& file) { return file ? file.read_at(0, 1 << 20) : "no file"; }

  std::future<Fd> start_fetch() {
    auto file = std::async(std::launch::async, [this] { return downloader.fetch({"/lib/a.so"}); });
    while (!downloader.is_wanted()) std::this_thread::yield();
    return file;
  }

  std::string cache = environment("XDG_CACHE_HOME");
  Bytes content = ScriptedProcess::memory({0, 30'000});
  ScriptedStub script;
  std::optional<Stub> stub{std::in_place, script.options};
  Downloader downloader;
};
// NOLINTEND(concurrency-mt-unsafe)

TEST_CASE_FIXTURE(FileServer, "a download needs no process, and closes its file") {
  CHECK(text_of(Download(*stub, {"/lib/a.so"}, {}).finish()) == content);
  stub->link().wait_for_replies();
  CHECK(script.open_files() == 0);
  CHECK_FALSE(Download(*stub, {"/lib/missing.so"}, {}).finish());
}

TEST_CASE_FIXTURE(FileServer, "a download prefers the process's own view of a file") {
  script.files["/proc/100/exe"] = "running";
  script.files["/proc/100/root/lib/a.so"] = "in its container";
  const RemoteFile program{"/lib/a.so", "", true};
  CHECK(text_of(Download(*stub, program, {100}).finish()) == "running");
  CHECK(text_of(Download(*stub, program, {100, false}).finish()) == "in its container");
  CHECK(text_of(Download(*stub, program, {200}).finish()) == content);
}

TEST_CASE_FIXTURE(FileServer, "a download asks again for what a read has left out") {
  script.answer("vFile:pread", "F-1,5");
  script.answer("vFile:pread", "F0;");
  CHECK(text_of(Download(*stub, {"/lib/a.so"}, {}).finish()) == content);
}

TEST_CASE_FIXTURE(FileServer, "a download does not take a piece of which the line has lost a zero byte") {
  script.files["/lib/a.so"] = Bytes("ab\0cd", 5);
  script.answer("vFile:pread", "F5;abcd");
  CHECK(text_of(Download(*stub, {"/lib/a.so"}, {}).finish()) == script.files["/lib/a.so"]);
}

TEST_CASE_FIXTURE(FileServer, "a download finds the end of a file whose size the stub can't tell") {
  script.answer("vFile:fstat", "");
  CHECK(text_of(Download(*stub, {"/lib/a.so"}, {}).finish()) == content);
}

TEST_CASE_FIXTURE(FileServer, "a side file comes from the first place that has it, from the wanted byte on") {
  script.files["/lib/b.so"] = "the wrong one";
  const RemoteFile wanted{.side = SideFile{{"/lib/missing.so", "/lib/a.so", "/lib/b.so"}, "", 100}};
  CHECK(text_of(Download(*stub, wanted, {}).finish()) == content.substr(100));
  stub->link().wait_for_replies();
  CHECK(script.open_files() == 0);
}

TEST_CASE_FIXTURE(FileServer, "a download gives up on a file that has shrunk") {
  script.before("vFile:pread", [this] { script.files["/lib/a.so"].resize(10); });
  CHECK_FALSE(Download(*stub, {"/lib/a.so"}, {}).finish());
}

TEST_CASE_FIXTURE(FileServer, "a fetch outlasts a connection") {
  std::future<Fd> file = start_fetch();
  while (downloader.progress().value_or(DownloadProgress{}).done == 0 && downloader.pump(*stub, {})) {
    stub->link().wait_for_replies();
  }
  CHECK(downloader.progress().value_or(DownloadProgress{}).size == content.size());
  downloader.restart();
  stub.emplace(script.options);
  while (downloader.pump(*stub, {})) stub->link().wait_for_replies();
  CHECK(text_of(file.get()) == content);
}

TEST_CASE_FIXTURE(FileServer, "closing the downloader ends a fetch that waits, and all later ones") {
  std::future<Fd> file = start_fetch();
  downloader.close();
  CHECK_FALSE(file.get());
  CHECK_FALSE(downloader.fetch({"/lib/a.so"}));
}

}  // namespace
}  // namespace pmp
