// The firmware sampler, on a scripted debug probe.

#include <doctest/doctest.h>
#include <elf.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "capture/firmware/firmware_sampler.h"
#include "capture/learned_stacks.h"
#include "rsp/wire/packet.h"

namespace pmp {
namespace {

constexpr Range kProbeRam{0x20000000, 0x20001000};
using Texts = std::vector<std::string>;

/// The server of a Cortex-M, with no thread and no socket.
struct ScriptedProbe {
  enum class Kind : uint8_t {
    plain,       ///< It has no threads.
    with_tasks,  ///< Its threads are tasks, and qThreadExtraInfo names them.
    with_xml,    ///< Likewise, but the names are only in qXfer:threads.
    emulator,    ///< Its threads are cores.
  };
  struct Thread {
    std::string name;
    uint32_t sp = 0;
    bool selectable = true;
  };

  Kind kind = Kind::plain;
  std::map<uint64_t, Thread> threads{{0, {"", kProbeRam.start + 0x800}}};
  uint64_t current = 0;
  uint64_t selected = 0;
  bool running = false;
  Texts writes;  ///< The requests of each write.
  Bytes output;
  std::string more_features;
  uint64_t longest_read = UINT64_MAX;
  uint32_t pc = 0x80;
  bool loses_registers = false;

  std::string stop_report() { return kind == Kind::plain ? "S02" : fmt::format("T02thread:{:x};", selected = current); }

  void receive(ByteView bytes) {
    Texts requests;
    for (size_t at = 0; at < bytes.size(); ++at) {
      if (bytes[at] == '\x03') {
        REQUIRE(std::exchange(running, false));
        requests.emplace_back("^C");
        output += frame_packet(stop_report());
      }
      if (bytes[at] != '$') continue;
      const std::string request(bytes.substr(at + 1, bytes.find('#', at) - at - 1));
      at += request.size() + 3;
      REQUIRE_MESSAGE(!running, request);
      requests.push_back(request);
      running = request == "c" || request == "vCont;c";
      output += running ? "+" : "+" + frame_packet(answer(request));
    }
    if (!requests.empty()) writes.push_back(join(requests, " "));
  }

  std::string answer(std::string_view request) {
    const auto number_after = [&](size_t at) { return parse_integer(request.substr(at), 16).value(); };
    if (request.starts_with("qSupported")) {
      return fmt::format("PacketSize=4000;qXfer:features:read+{}{}{}",
                         kind == Kind::emulator ? "" : ";QStartNoAckMode+",
                         kind == Kind::with_xml ? ";qXfer:threads:read+" : "", more_features);
    }
    if (request == "QStartNoAckMode") return "OK";
    if (request == "qqemu.sstep") return "0x7";
    if (request == "?") return stop_report();
    if (request.starts_with("qXfer:features")) return "l<target><architecture>arm</architecture>" + register_list();
    if (request == "g") return loses_registers ? std::string(24, 'x') : registers();
    if (request[0] == 'm') return std::string(2 * std::min(number_after(request.find(',') + 1), longest_read), '5');
    if (request.starts_with("Hg")) {
      if (!threads.at(number_after(2)).selectable) return "E01";
      selected = number_after(2);
      return "OK";
    }
    if (request.starts_with("qThreadExtraInfo,") && kind != Kind::with_xml) {
      const std::string& name = threads.at(number_after(17)).name;
      return name.empty() ? "" : to_hex("Name: " + name + ", State: Ready");
    }
    return kind == Kind::plain ? "" : list_threads(request);
  }

  std::string list_threads(std::string_view request) const {
    Texts ids;
    std::string xml = "l<threads>";
    for (const auto& [id, thread] : threads) {
      ids.push_back(fmt::format("{:x}", id));
      xml += fmt::format("<thread id='{:x}' name='{}'/>", id, thread.name);
    }
    if (request.starts_with("qXfer:threads")) return xml + "</threads>";
    if (request == "qfThreadInfo") return "m" + join(ids, ",");
    return request == "qsThreadInfo" ? "l" : "";
  }

  static std::string register_list() {
    std::string xml;
    for (const std::string_view name : {"sp", "pc", "xpsr"}) xml += fmt::format("<reg name='{}' bitsize='32'/>", name);
    return xml + "</target>";
  }

  std::string registers() const {
    Bytes block;
    for (const uint32_t value : {threads.at(selected).sp, pc, 1U << 24}) put_number(block, value, 4);
    return to_hex(block);
  }
};

class ProbeLine final : public Transport {
 public:
  explicit ProbeLine(ScriptedProbe& probe) : probe_(probe) {}

  Traits traits() const override { return {}; }
  void write(ByteView bytes) override { probe_.receive(bytes); }
  ByteView read(Nanos /*deadline*/) override { return arrived_ = std::exchange(probe_.output, {}); }

 private:
  ScriptedProbe& probe_;
  Bytes arrived_;
};

/// An ARM program with one segment of code.
Fd tiny_firmware() {
  struct {
    Elf32_Ehdr header{{0x7f, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT}, ET_EXEC, EM_ARM, EV_CURRENT};
    Elf32_Phdr segment{PT_LOAD, 0, 0, 0, 0x100, 0x100, PF_X};
    std::array<char, 0x100> code{};
  } file;
  file.header.e_phoff = sizeof file.header;
  file.header.e_phnum = 1;
  return Fd::in_memory({reinterpret_cast<const char*>(&file), sizeof file});
}

struct FirmwareRun {
  ScriptedProbe probe;
  RemoteOptions remote;
  CaptureOptions options;
  CaptureQueue queue;
  Fd elf = tiny_firmware();
  std::unique_ptr<Stub> stub;
  std::unique_ptr<AllStopSession> session;
  std::unique_ptr<RemoteSampler> sampler;
  std::vector<Snapshot> snapshots;

  /// Two threads, of which the second is the current one.
  void give_threads(ScriptedProbe::Kind kind, uint64_t first, uint64_t second) {
    probe.kind = kind;
    probe.threads = {{first, {"alpha", 0x20000f00}}, {second, {"beta", 0x20000f80}}};
    probe.current = second;
  }

  void start(OpenTaskSource open_tasks = open_task_source) {
    remote.connect = [this](auto&&...) { return std::make_unique<ProbeLine>(probe); };
    remote.exe = "/proc/self/fd/" + std::to_string(elf.get());
    remote.no_verify = true;
    remote.ram = {kProbeRam};
    if (remote.method == RemoteOptions::Method::automatic) remote.method = RemoteOptions::Method::interrupt;
    stub = std::make_unique<Stub>(remote);
    session = std::make_unique<AllStopSession>(*stub, nullptr);
    sampler = sample_firmware(*session, remote, options, queue, open_tasks);
  }

  /// Takes one sample, and gives "TID NAME running|waits SP" for each snapshot.
  std::string sample() {
    probe.writes.clear();
    sampler->sample({.span = kMillisecond});
    CHECK(probe.running);
    snapshots = queue.take().snapshots;
    Texts seen;
    for (const Snapshot& each : snapshots) {
      seen.push_back(fmt::format("{} {} {} {:x}", each.tid, each.thread_name, each.running ? "running" : "waits",
                                 each.registers.value[each.arch->sp]));
    }
    return join(seen, ", ");
  }
  std::string writes() const { return join(probe.writes, " | "); }
};

/// What a reader of an RTOS's own lists would give.
class TwoListedTasks final : public TaskSource {
 public:
  TwoListedTasks() { waiting_.saved.emplace().set(arch_cortex_m().sp, 0x20000fc0); }
  Cost cost() const override { return Cost::nothing; }
  const Task* running_on(size_t /*core*/, const std::optional<Registers>& /*any*/) override { return &running_; }
  std::vector<const Task*> all() override { return {&waiting_, &running_}; }

 private:
  Task running_{0x100, "net"};
  Task waiting_{0x200, "idle"};
};

TEST_CASE_FIXTURE(FirmwareRun, "firmware: with no tasks, the core is the one thread") {
  options.wall = true;
  start();
  CHECK(sample() == "1 core running 20000800");
  CHECK(writes() == "^C | g qfThreadInfo | qfThreadInfo | m20000800,800 c");
  CHECK(snapshots.at(0).arch == &arch_cortex_m());
  CHECK(snapshots.at(0).memory.at(0).range() == Range{0x20000800, kProbeRam.end});
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a stack pointer outside RAM leads to no read") {
  probe.threads[0].sp = 0x40004000;
  start();
  CHECK(sample() == "1 core running 40004000");
  CHECK(writes() == "^C | g qfThreadInfo | c");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: cpu mode samples the running task, and its name costs no round trip") {
  give_threads(ScriptedProbe::Kind::with_tasks, 0xa0, 0xb0);
  start();
  CHECK(sample() == "1 beta running 20000f80");
  probe.current = 0xa0;
  CHECK(sample() == "2 alpha running 20000f00");
  probe.current = 0xb0;
  CHECK(sample() == "1 beta running 20000f80");
  CHECK(writes() == "^C | g qThreadExtraInfo,b0 | m20000f80,80 c");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: wall mode samples the waiting tasks too") {
  give_threads(ScriptedProbe::Kind::with_tasks, 0xa0, 0xb0);
  options.wall = true;
  start();
  CHECK(sample() == "1 beta running 20000f80, 2 alpha waits 20000f00");
  CHECK(queue.cpu_time() == kMillisecond);
  // The registers that come are then another task's.
  probe.threads[0xa0].selectable = false;
  CHECK(sample() == "1 beta running 20000f80");
  CHECK(queue.facts().number(fact::kLost) == 1);
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a task that reuses an id has its own name and its own thread") {
  SUBCASE("names from qThreadExtraInfo") { give_threads(ScriptedProbe::Kind::with_tasks, 0xa0, 0xb0); }
  SUBCASE("names from XML") { give_threads(ScriptedProbe::Kind::with_xml, 0xa0, 0xb0); }
  start();
  CHECK(sample() == "1 beta running 20000f80");
  probe.threads[0xb0].name = "gamma";
  CHECK(sample() == "2 gamma running 20000f80");
  CHECK(sample() == "2 gamma running 20000f80");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a task that the server can't name at first gets its name, and keeps it") {
  SUBCASE("names from qThreadExtraInfo") { give_threads(ScriptedProbe::Kind::with_tasks, 0xa0, 0xb0); }
  SUBCASE("names from XML") { give_threads(ScriptedProbe::Kind::with_xml, 0xa0, 0xb0); }
  start();
  probe.threads[0xb0].name = "";
  CHECK(sample() == "1 task b0 running 20000f80");
  probe.threads[0xb0].name = "beta";
  CHECK(sample() == "2 beta running 20000f80");
  probe.threads[0xb0].name = "";
  CHECK(sample() == "2 beta running 20000f80");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: --thread does not follow an id to another task") {
  give_threads(ScriptedProbe::Kind::with_tasks, 0xa0, 0xb0);
  options.threads = {"beta"};
  start();
  CHECK(sample() == "1 beta running 20000f80");
  probe.threads[0xb0].name = "gamma";
  CHECK(sample() == "");
  CHECK(sample() == "");
  CHECK(writes() == "^C | g qThreadExtraInfo,b0 | c");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: an emulator's threads are cores, which all run") {
  give_threads(ScriptedProbe::Kind::emulator, 1, 2);
  start();
  CHECK(sample() == "1 alpha running 20000f00, 2 beta running 20000f80");
  CHECK(writes() == "^C | Hg1 g Hg2 g | Hg1 m20000f00,100 Hg2 m20000f80,80 c");
  CHECK(queue.cpu_time() == 2 * kMillisecond);
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a probe's threads are cores if their ids and names say so, and all resume") {
  give_threads(ScriptedProbe::Kind::with_xml, 1, 2);
  probe.threads[1].name = "rp2040.core0";
  probe.threads[2].name = "rp2040.core1";
  probe.more_features = ";vContSupported+";
  start();
  CHECK(sample() == "1 rp2040.core0 running 20000f00, 2 rp2040.core1 running 20000f80");
  CHECK(writes() == "^C | Hg1 g Hg2 g | Hg1 m20000f00,100 Hg2 m20000f80,80 Hg1 vCont;c");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: after a short read, a stack is asked for in pieces") {
  probe.longest_read = 0x400;
  start();
  sample();
  sample();
  CHECK(writes() == "^C | g | m20000800,400 m20000c00,400 c");
  CHECK(snapshots.at(0).memory.at(0).range() == Range{0x20000800, kProbeRam.end});
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: registers without values are a lost sample") {
  start();
  probe.loses_registers = true;
  CHECK(sample() == "");
  CHECK(queue.facts().number(fact::kLost) == 1);
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a core that is found at its entry point has been reset") {
  SUBCASE("it has") { probe.pc = 0; }
  SUBCASE("it has not") { probe.pc = 0x80; }
  start();
  CHECK(queue.facts().has(fact::kFoundInReset) == (probe.pc == 0));
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a source may bring the registers of the tasks that wait") {
  options.wall = true;
  start(
      [](const FirmwareTarget& /*any*/) -> std::unique_ptr<TaskSource> { return std::make_unique<TwoListedTasks>(); });
  CHECK(sample() == "1 net running 20000800, 2 idle waits 20000fc0");
  CHECK(writes() == "^C | g | m20000800,800 m20000fc0,40 c");
}

TEST_CASE_FIXTURE(FirmwareRun, "firmware: a batch reads the known stacks in one write, and a miss ends it") {
  give_threads(ScriptedProbe::Kind::emulator, 1, 2);
  probe.threads.erase(1);
  remote.method = RemoteOptions::Method::batch;
  start();
  for (int learning = 0; learning < 32; ++learning) sample();
  learn_stacks(queue.hints(), snapshots.at(0), {{0x20000f80, 0x20000fc0}}, StackHints::Result::whole);
  CHECK(sample() == "1 beta running 20000f80");
  CHECK(writes() == "^C g m20000ef0,d0 c");
  probe.threads[2].sp = 0x20000400;
  sample();
  CHECK(queue.facts().number(fact::kMissedGuesses) == 1);
  sample();
  CHECK(writes() == "^C | g | m20000400,800 c");
}

}  // namespace
}  // namespace pmp
