#include "capture/agent/protocol/channel.h"

#include <algorithm>
#include <boost/crc.hpp>

#include "base/error.h"

namespace pmp::agent {

uint16_t check_value(ByteView bytes) {
  boost::crc_ccitt_false_t crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

Bytes ChannelHeader::encode() const {
  Bytes bytes;
  put_number(bytes, written, 4);
  put_number(bytes, consumed, 4);
  put_number(bytes, heartbeat, 2);
  put_number(bytes, check_value(bytes), 2);
  return bytes;
}

std::optional<ChannelHeader> ChannelHeader::decode(ByteView bytes) {
  if (bytes.size() != kSize) return std::nullopt;
  ByteCursor in(bytes);
  const ChannelHeader header{in.u32(), in.u32(), static_cast<uint16_t>(in.number(2))};
  return in.number(2) == check_value(bytes.substr(0, kSize - 2)) ? std::optional(header) : std::nullopt;
}

Range ChannelSide::piece(uint32_t position, uint64_t length) const {
  const uint64_t at = position % ring_size;
  return {ring_offset + at, ring_offset + std::min<uint64_t>(at + length, ring_size)};
}

void MessageSplitter::feed(ByteView bytes) {
  buffer_.erase(0, position_);
  position_ = 0;
  buffer_.append(bytes);
}

std::optional<ByteView> MessageSplitter::next() {
  constexpr size_t kLongestSize = 4;
  const ByteView rest = ByteView(buffer_).substr(position_);
  const ByteView start = rest.substr(0, kLongestSize);
  const bool has_size = std::any_of(start.begin(), start.end(), [](char byte) { return (byte & 0x80) == 0; });
  if (!has_size && start.size() < kLongestSize) return std::nullopt;
  ByteCursor in(rest);
  const uint64_t size = has_size ? in.varint() : UINT64_MAX;
  if (size > kLargestMessage) fail<FormatError>("a message has over {} MiB", kLargestMessage >> 20);
  if (size > in.remaining()) return std::nullopt;
  const ByteView message = in.take(size);
  position_ = buffer_.size() - in.remaining();
  return message;
}

}  // namespace pmp::agent
