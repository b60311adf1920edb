#include "capture/firmware/firmware_check.h"

#include "base/text.h"
#include "base/units.h"

namespace pmp {

// qCRC would be quicker, but OpenOCD computes it with code that it runs in the target's RAM.
void verify_firmware(Firmware& firmware, Stub& stub, const RemoteOptions& options, CaptureQueue& queue) {
  constexpr size_t kPiecesAtOnce = 8;
  constexpr Nanos kBudget = 100 * kMillisecond;
  if (options.no_verify) return queue.include(fact::kStubNotes, Remark::flash_not_compared);
  const std::vector<MemoryCopy> pieces = firmware.flash_content(stub.link().traits().noisy ? 64 : 256);
  const Nanos deadline = now() + kBudget;
  const auto found = std::make_shared<std::vector<Bytes>>();
  uint64_t compared = 0;
  for (size_t next = 0; next < pieces.size() && now() < deadline;) {
    const uint64_t longest_read = stub.longest_read();
    for (size_t i = next; i < std::min(next + kPiecesAtOnce, pieces.size()); ++i) {
      stub.read_memory(pieces[i].range(), [found](MemoryCopy copy) { found->push_back(std::move(copy.bytes)); });
    }
    stub.link().wait_for_replies();
    if (stub.longest_read() != longest_read) found->resize(next);  // They were cut short, and are asked for again.
    for (; next < found->size(); ++next) {
      compared += pieces[next].bytes.size();
      const auto at = firmware.first_difference(pieces[next], (*found)[next]);
      if (!at) continue;
      // OpenOCD gives zeros for what it can't read.
      const bool blank = (*found)[next].find_first_not_of('\0') == Bytes::npos;
      fail(
          "--exe {} does not match the target, whose memory {} at {:#x}; flash it, or give the build that runs "
          "(--no-verify skips this check)",
          options.exe, blank ? "is empty or can't be read" : "differs", *at);
    }
  }
  uint64_t total = 0;
  for (const MemoryCopy& piece : pieces) total += piece.bytes.size();
  queue.include(fact::kStubNotes, {Remark::flash_matches, {std::to_string(compared), std::to_string(total)}});
}

void note_if_in_reset(Address pc, Firmware& firmware, const Stub& stub, CaptureQueue& queue) {
  const Arch& arch = firmware.arch();
  // These are ways to ask for it.
  const bool expected = stub.is_emulator() || !stub.options().monitor.empty();
  if (!expected && arch.untagged(pc) == arch.untagged(firmware.elf().head().entry)) queue.set(fact::kFoundInReset);
}

}  // namespace pmp
