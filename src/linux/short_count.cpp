#include "linux/short_count.h"

#include <algorithm>
#include <vector>

namespace pmp {
namespace {

// These have the same values on all the CPUs that pmp knows.
constexpr uint64_t kMessageDontWait = 0x40;
constexpr uint64_t kMessageWaitForOne = 0x10000;
constexpr uint64_t kSpliceDontWait = 2;
constexpr uint64_t kSmallestPage = 4096;
constexpr uint64_t kRingWaits = 1;       // IORING_ENTER_GETEVENTS
constexpr uint64_t kRingHasTimeout = 8;  // IORING_ENTER_EXT_ARG

class CountCheck {
 public:
  CountCheck(const Arch& arch, const Syscall& call, const SyscallArguments& arguments, uint64_t done,
             const CallContext& context)
      : arch_(arch), call_(call), arguments_(arguments), done_(done), context_(context) {}

  std::optional<ShortCount> run() const {
    // Linux moves at most this much in one call, on a system with the largest pages.
    constexpr uint64_t kLongestTransfer = 0x7fff0000;
    if (call_.effect_with(arguments_, FileKind::endless) != StopEffect::short_count) return std::nullopt;
    if (call_.form == Kind::io_uring_enter) return ring_wait();
    const uint64_t wanted = asked();
    if (done_ >= std::min(wanted, kLongestTransfer) || !would_have_gone_on(wanted)) return std::nullopt;
    return ShortCount{wanted, done_, call_.reads() || call_.form == Kind::getrandom};
  }

 private:
  using Kind = Syscall::Form;

  std::vector<uint64_t> words(Address start, uint64_t count) const {
    const uint64_t word = arch_.word_size;
    Bytes bytes = context_.read({start, start + count * word});
    bytes.resize(count * word);
    std::vector<uint64_t> values;
    for (size_t at = 0; at < bytes.size(); at += word) values.push_back(arch_.load(ByteView(bytes).substr(at, word)));
    return values;
  }

  uint64_t bytes_in_vector(Address vector, uint64_t count) const {
    constexpr uint64_t kLongestVector = 1024;
    const std::vector<uint64_t> parts = words(vector, 2 * std::min(count, kLongestVector));
    uint64_t total = 0;
    for (size_t i = 1; i < parts.size(); i += 2) total += parts[i];
    return total;
  }

  uint64_t asked() const {
    switch (call_.form) {
      case Kind::getrandom:
      case Kind::io_getevents: return arguments_[1];
      case Kind::readv:
      case Kind::writev: return bytes_in_vector(arguments_[1], arguments_[2]);
      case Kind::recvmsg:
      case Kind::sendmsg: {
        const std::vector<uint64_t> message = words(arguments_[1], 4);
        return bytes_in_vector(message[2], message[3]);
      }
      case Kind::sendfile: return arguments_[3];
      case Kind::splice: return arguments_[4];
      default: return arguments_[2];
    }
  }

  OpenFile first_file() const {
    const auto descriptor = context_.first_argument();
    return descriptor ? context_.file(*descriptor) : OpenFile();
  }

  /// Whether the call's first descriptor passes `test`. If that is lost, any open one may, so that no harm is missed.
  /// Listing them is slow, but a stop ends a read or a copy only after a whole number of pages.
  bool first_file_may(const std::function<bool(const OpenFile&)>& test) const {
    if (context_.first_argument() || !context_.descriptors || done_ % kSmallestPage != 0) return test(first_file());
    return std::ranges::any_of(context_.descriptors(), [&](int each) { return test(context_.file(each)); });
  }

  /// A program that uses a descriptor without blocking expects a part.
  bool waits(uint64_t flags) const { return (flags & kMessageDontWait) == 0 && first_file().blocks; }

  bool waits_for_stream(uint64_t flags) const { return waits(flags) && !first_file().has_datagrams; }

  bool copy_would_go_on(const OpenFile& from, Address offset, size_t offset_size, const OpenFile& to) const {
    if (to.kind == FileKind::pipe || (to.kind != FileKind::regular && !to.blocks)) return false;
    // A pipe's contents are handed over at once, unless a socket makes them wait.
    if (from.kind == FileKind::pipe) return to.kind == FileKind::socket;
    if (from.kind != FileKind::regular) return from.kind == FileKind::endless;
    if (offset == 0) return from.position < from.size;
    // The program may have gone on to the end since. But a file seldom ends at a whole page, as a stopped copy does.
    const Range place{offset, offset + offset_size};
    if (context_.was_copied && !context_.was_copied(place) && done_ % kSmallestPage == 0) return true;
    return arch_.load(context_.read(place)) < from.size;
  }

  bool would_have_gone_on(uint64_t wanted) const {
    constexpr uint64_t kWholeRead = 256;         // Of random bytes, as for getrandom.
    constexpr uint64_t kMostRandom = 0x1ffffff;  // In one call, before Linux 5.18.
    switch (call_.form) {
      case Kind::getrandom: return done_ != kMostRandom;
      case Kind::read:
      case Kind::readv:
        return wanted > kWholeRead && done_ != kMostRandom &&
               first_file_may([](const OpenFile& file) { return file.kind == FileKind::endless; });
      case Kind::write:
      case Kind::writev: {
        const OpenFile file = first_file();
        return file.blocks && file.kind != FileKind::regular;
      }
      case Kind::send:
      case Kind::sendmmsg: return waits(arguments_[3]);
      case Kind::sendmsg: return waits(arguments_[2]);
      case Kind::recv: return waits_for_stream(arguments_[3]);
      case Kind::recvmsg: return waits_for_stream(arguments_[2]);
      // With a timeout, a program expects fewer.
      case Kind::recvmmsg:
        return (arguments_[3] & kMessageWaitForOne) == 0 && arguments_[4] == 0 && waits(arguments_[3]);
      case Kind::io_getevents: return arguments_[4] == 0;
      case Kind::sendfile:
        return copy_would_go_on(context_.file(arguments_[1]), arguments_[2],
                                call_.name == "sendfile64" ? 8 : arch_.word_size, first_file());
      case Kind::splice:
        return (arguments_[5] & kSpliceDontWait) == 0 && first_file_may([&](const OpenFile& from) {
                 return copy_would_go_on(from, arguments_[1], 8, context_.file(arguments_[2]));
               });
      default: return true;
    }
  }

  /// The result is the number of requests submitted, whether or not the wait for completions came to its end.
  std::optional<ShortCount> ring_wait() const {
    const uint64_t wanted = static_cast<uint32_t>(arguments_[2]);
    if (wanted == 0 || (arguments_[3] & (kRingWaits | kRingHasTimeout)) != kRingWaits) return std::nullopt;
    const uint64_t ready = first_file().completions;
    return ready < wanted ? std::optional(ShortCount{wanted, ready}) : std::nullopt;
  }

  const Arch& arch_;
  const Syscall& call_;
  const SyscallArguments& arguments_;
  uint64_t done_;
  const CallContext& context_;
};

}  // namespace

std::optional<ShortCount> find_short_count(const Arch& arch, const Syscall& call, const SyscallArguments& arguments,
                                           int64_t result, const CallContext& context) {
  if (result <= 0) return std::nullopt;
  return CountCheck(arch, call, arguments, static_cast<uint64_t>(result), context).run();
}

}  // namespace pmp
