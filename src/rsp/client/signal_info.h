#pragma once

#include "base/address.h"
#include "base/byte_order.h"
#include "linux/signals.h"
#include "rsp/wire/link.h"

namespace pmp {

constexpr std::string_view kReadSignalInfo = "qXfer:siginfo:read::0,14";

/// The start of a Linux siginfo_t, from the reply to kReadSignalInfo. All zero if there was none.
class SignalInfo {
 public:
  // Values of `code` that are the same on all CPUs: SI_USER, SI_KERNEL and SI_TKILL.
  static constexpr int kByKill = 0;
  static constexpr int kByKernel = 0x80;
  static constexpr int kByThreadKill = -6;

  explicit SignalInfo(const Reply& reply, const SignalTable& signals = {}, ByteOrder order = ByteOrder::little) {
    Bytes bytes = reply.failed() ? "" : unescape_binary(ByteView(reply.data).substr(1));
    bytes.resize(20);
    const auto field = [&](size_t offset) { return sign_extend(load_number(&bytes[offset], 4, order), 32); };
    signal = signal_to_gdb(signals, static_cast<int>(field(0)));
    code = field(signals.code_offset);
    sender32_ = field(12);
    sender64_ = field(16);
  }

  bool is_from(int pid) const { return sender32_ == pid || sender64_ == pid; }
  bool has_no_sender() const { return sender32_ == 0 && sender64_ == 0; }

  int signal = 0;  ///< In GDB's numbering.
  int64_t code = 0;

 private:
  // Where the sender is depends on the target's word size.
  int64_t sender32_ = 0;
  int64_t sender64_ = 0;
};

}  // namespace pmp
