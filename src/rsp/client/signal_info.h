#pragma once

#include "rsp/wire/link.h"

namespace pmp {

constexpr std::string_view kReadSignalInfo = "qXfer:siginfo:read::0,14";

/// The start of a Linux siginfo_t, from the reply to kReadSignalInfo. All zero if there was none.
class SignalInfo {
 public:
  explicit SignalInfo(const Reply& reply) {
    Bytes bytes = reply.failed() ? "" : unescape_binary(ByteView(reply.data).substr(1));
    bytes.resize(20);
    const auto field = [&](size_t offset) { return sign_extend(load_number(&bytes[offset], 4), 32); };
    signal = field(0);
    code = field(8);
    sender32_ = field(12);
    sender64_ = field(16);
  }

  bool is_from(int pid) const { return sender32_ == pid || sender64_ == pid; }
  bool has_no_sender() const { return sender32_ == 0 && sender64_ == 0; }

  int64_t signal = 0;
  int64_t code = 0;

 private:
  // Where the sender is depends on the target's word size.
  int64_t sender32_ = 0;
  int64_t sender64_ = 0;
};

}  // namespace pmp
