#include "rsp/wire/packet.h"

#include "base/text.h"

namespace pmp {
namespace {

uint8_t checksum_of(ByteView data) {
  unsigned sum = 0;
  for (const char byte : data) sum += static_cast<uint8_t>(byte);
  return static_cast<uint8_t>(sum);
}

[[noreturn]] void refuse_size() {
  fail<LinkError>("the stub sent a packet of over {} bytes; check that this port is a debugger stub's",
                  with_commas(kMaxPacket));
}

std::optional<Bytes> expand_runs(ByteView data) {
  constexpr int kCountBias = 29;
  Bytes expanded;
  expanded.reserve(data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    if (data[i] != '*') {
      expanded.push_back(data[i]);
      continue;
    }
    if (expanded.empty() || ++i == data.size() || static_cast<uint8_t>(data[i]) < kCountBias) return std::nullopt;
    expanded.append(static_cast<size_t>(static_cast<uint8_t>(data[i]) - kCountBias), expanded.back());
    if (expanded.size() > kMaxPacket) refuse_size();
  }
  return expanded;
}

}  // namespace

Bytes frame_packet(std::string_view payload) { return fmt::format("${}#{:02x}", payload, checksum_of(payload)); }

Bytes escape_binary(ByteView data) {
  return escape_each(data, "$#}*", [](char byte) { return Bytes{'}', static_cast<char>(byte ^ 0x20)}; });
}

Bytes unescape_binary(ByteView data) {
  Bytes plain;
  plain.reserve(data.size());
  for (size_t i = 0; i < data.size(); ++i) {
    plain.push_back(data[i] == '}' && i + 1 < data.size() ? static_cast<char>(data[++i] ^ 0x20) : data[i]);
  }
  return plain;
}

void PacketReader::feed(ByteView bytes) {
  buffer_.erase(0, position_);
  position_ = 0;
  buffer_.append(bytes);
}

void PacketReader::discard(ByteView bytes) {
  constexpr size_t kOverlap = 8;
  ++faults_;
  discarded_ += bytes;
  const bool report =
      contains(discarded_, "Stop") || contains(discarded_, "thread:") || contains(discarded_, ";process:");
  lost_reports_ += report ? 1 : 0;
  discarded_.erase(0, discarded_.size() - (report ? 0 : std::min(kOverlap, discarded_.size())));
}

void PacketReader::start_afresh() {
  if (position_ < buffer_.size()) discard(ByteView(buffer_).substr(position_));
  position_ = buffer_.size();
  astray_ = false;
}

std::optional<PacketReader::Packet> PacketReader::next() {
  constexpr size_t kNoiseKept = 40;
  size_t end = 0;
  for (; position_ < buffer_.size(); ++position_) {
    const char byte = buffer_[position_];
    if (byte == '$' || byte == '%') {
      end = buffer_.find_first_of("#$", position_ + 1);
      if (end == Bytes::npos || buffer_[end] == '#') break;
      // No packet has a '$' in it, so this one has lost its end, or was none.
      if (noise_.size() < kNoiseKept) noise_ += buffer_.substr(position_, std::min(end - position_, kNoiseKept));
      discard(ByteView(buffer_).substr(position_, end - position_));
      position_ = end - 1;
    } else if ((byte == '+' || byte == '-') && !astray_) {
      if (!acknowledgements_) continue;
      ++position_;
      return Packet{{}, false, false, byte, 1};
    } else if (noise_.size() < kNoiseKept) {
      noise_.push_back(byte);
    }
    astray_ = true;
    discard({&byte, 1});
  }
  if (position_ == buffer_.size()) return std::nullopt;
  if (std::min(end, buffer_.size()) - position_ > kMaxPacket) refuse_size();
  if (end == Bytes::npos || end + 3 > buffer_.size()) return std::nullopt;

  const ByteView all = buffer_;
  const ByteView raw = all.substr(position_ + 1, end - position_ - 1);
  const bool intact = parse_integer<uint8_t>(all.substr(end + 1, 2), 16) == checksum_of(raw);
  std::optional<Bytes> payload = intact ? expand_runs(raw) : std::nullopt;
  const bool notification = all[position_] == '%';
  position_ = end + 3;
  const bool damaged = !payload;
  astray_ = false;
  if (damaged) discard(raw);
  return Packet{damaged ? Bytes() : std::move(*payload), notification, damaged, 0, raw.size() + 4};
}

}  // namespace pmp
