#pragma once

#include "capture/capture_queue.h"
#include "image/firmware.h"
#include "rsp/client/stub.h"

namespace pmp {

/// Compares the ELF file with the target's flash, as far as a short hold allows, and notes how far that was. Throws
/// if they differ.
void verify_firmware(Firmware& firmware, Stub& stub, const RemoteOptions& options, CaptureQueue& queue);

/// Some servers reset the chip for each client. `pc` is where the core was found.
void note_if_in_reset(Address pc, Firmware& firmware, const Stub& stub, CaptureQueue& queue);

}  // namespace pmp
