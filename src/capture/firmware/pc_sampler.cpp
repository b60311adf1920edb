#include "base/text.h"
#include "capture/firmware/firmware_check.h"
#include "capture/firmware/firmware_sampler.h"

namespace pmp {
namespace {

class PcSampler final : public RemoteSampler {
 public:
  PcSampler(AllStopSession& session, const RemoteOptions& remote, CaptureQueue& queue)
      : stub_(session.stub()), queue_(queue), firmware_(remote.exe), map_(firmware_.map({})) {
    if (!firmware_.arch().bare_metal.pc_sample_register) {
      fail("--no-halt needs the PC sample register of a Cortex-M, and --exe is for {}; leave --no-halt out",
           firmware_.arch().name);
    }
    if (stub_.is_emulator()) refuse();
    const Description description = stub_.describe(&firmware_.arch());
    if (const auto registers = description.layout.decode(from_hex(stub_.link().call("g").data).value_or("")))
      note_if_in_reset(registers->pc, firmware_, stub_, queue_);
    session.run_unattended(StopCause::attach);
    check_register();
    verify_firmware(firmware_, stub_, remote, queue_);
    queue_.set(fact::kFirmware);
    queue_.set(fact::kStopMethod, StopMethod::no_halt);
    queue_.set(fact::kStopReason, Remark::pc_sample_register);
    queue_.include(fact::kStubNotes, Remark::connecting_halts_core);
  }

  const Arch& arch() const override { return firmware_.arch(); }
  std::shared_ptr<const CodeFile> executable() const override { return firmware_.file(); }
  void settle() override { stub_.link().wait_for_replies(); }

  /// Whenever pyOCD finds no request, it sleeps for 100 ms. That would set both the rate and the moments.
  void serve(Nanos deadline) override {
    while (stub_.is_pyocd() && *fillers_ < 2) {
      ++*fillers_;
      stub_.link().send(request(), [fillers = fillers_](const Reply& /*any*/) { --*fillers; });
    }
    stub_.link().poll(deadline);
  }

  void sample(const Tick& tick) override {
    const auto pc = read_pc();
    // All ones: the core is halted, or in code that may not be debugged.
    if (!pc || *pc == UINT32_MAX) return queue_.count(fact::kLost);
    Snapshot snapshot{.tid = 1, .thread_name = "core", .tick = tick, .weight = tick.span, .arch = &arch(), .map = map_};
    snapshot.registers.pc = arch().untagged(*pc);
    snapshot.registers.thumb = arch().always_thumb;
    queue_.add_cpu_time(tick.span);
    queue_.put(std::move(snapshot));
  }

 private:
  [[noreturn]] static void refuse() {
    fail(
        "--no-halt needs a stub that reads memory while the core runs, and this one does not; leave --no-halt out, "
        "or use OpenOCD or pyOCD");
  }

  std::string request() const { return fmt::format("m{:x},4", arch().bare_metal.pc_sample_register.value_or(0)); }

  std::optional<uint64_t> read_pc() {
    Link& link = stub_.link();
    const Reply reply = link.await([&](Link::OnReply handler) {
      link.send(request(), std::move(handler));
      if (stub_.is_pyocd()) link.send(request());
    });
    const Bytes word = from_hex(reply.data).value_or("");
    return word.size() == 4 ? std::optional(arch().load(word)) : std::nullopt;
  }

  void check_register() {
    constexpr int kTries = 8;
    const auto is_sample = [](uint64_t word) { return word != 0 && word != UINT32_MAX; };
    std::optional<uint64_t> pc;
    try {
      for (int i = 0; i < kTries && !is_sample(pc.value_or(0)); ++i) pc = read_pc();
    } catch (const LinkError&) {
      refuse();
    }
    if (!pc) refuse();
    if (is_sample(*pc)) return;
    fail(
        "the core's PC sample register (DWT_PCSR) reads {:#x}, so it is missing or switched off; set TRCENA in DEMCR "
        "with --monitor, or leave --no-halt out",
        *pc);
  }

  Stub& stub_;
  CaptureQueue& queue_;
  Firmware firmware_;
  std::shared_ptr<const MemoryMap> map_;
  /// The requests in flight that only keep the stub awake. They may outlive the sampler.
  std::shared_ptr<int> fillers_ = std::make_shared<int>();
};

}  // namespace

std::unique_ptr<RemoteSampler> sample_firmware_running(AllStopSession& session, const RemoteOptions& remote,
                                                       CaptureQueue& queue) {
  return std::make_unique<PcSampler>(session, remote, queue);
}

}  // namespace pmp
