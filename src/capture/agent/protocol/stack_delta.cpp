#include "capture/agent/protocol/stack_delta.h"

#include <algorithm>

#include "base/error.h"

namespace pmp::agent {

void put_delta(Bytes& out, ByteView bytes, ByteView baseline) {
  // A new stretch costs two bytes, so a shorter run of equal ones is sent along.
  constexpr size_t kWorthSkipping = 3;
  for (size_t at = 0; at < bytes.size();) {
    const size_t start = std::mismatch(bytes.begin() + at, bytes.end(), baseline.begin() + at).first - bytes.begin();
    size_t end = start;
    for (size_t next = start; next < bytes.size() && next < end + kWorthSkipping; ++next) {
      if (bytes[next] != baseline[next]) end = next + 1;
    }
    put_varint(out, start - at);
    put_sized(out, bytes.substr(start, end - start));
    at = end;
  }
}

void apply_delta(ByteCursor& in, Bytes& baseline) {
  for (size_t at = 0; at < baseline.size();) {
    const uint64_t same = in.varint();
    const ByteView changed = in.sized();
    const size_t left = baseline.size() - at;
    if (same > left || changed.size() > left - same) fail<FormatError>("changes reach beyond their stack");
    baseline.replace(at + same, changed.size(), changed);
    at += same + changed.size();
  }
}

Bytes KnownStack::baseline(Range range) const {
  Bytes bytes(range.size(), '\0');
  const Range shared{std::max(range.start, known_.start), std::min(range.end, known_.range().end)};
  if (!shared.empty())
    bytes.replace(shared.start - range.start, shared.size(), known_.bytes, shared.start - known_.start, shared.size());
  return bytes;
}

void KnownStack::learn(const MemoryCopy& copy) {
  Range kept = copy.range();
  // What lies below the stack pointer now is often the same again when the stack next grows.
  if (known_.range().contains(copy.start)) kept.start = known_.start;
  if (kept.size() > kLargest) kept.start = kept.end - kLargest;
  const Address first_new = std::max(kept.start, copy.start);
  known_ = {kept.start, baseline({kept.start, first_new}).append(copy.bytes, first_new - copy.start)};
}

}  // namespace pmp::agent
