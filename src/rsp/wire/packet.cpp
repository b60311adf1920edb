#include "rsp/wire/packet.h"

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

constexpr size_t kNoiseKept = 40;

uint8_t checksum_of(ByteView data) {
  unsigned sum = 0;
  for (const char byte : data) sum += static_cast<uint8_t>(byte);
  return static_cast<uint8_t>(sum);
}

bool is_checksum_of(ByteView data, ByteView digits) {
  return digits.size() == 2 && parse_integer<uint8_t>(digits, 16) == checksum_of(data);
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

/// `end` is at the first '#' or '$' of the packet at position_.
size_t PacketReader::start_within(size_t end) const {
  if (end == Bytes::npos || buffer_[end] == '$') return end;
  if (!expects_cuts_) return Bytes::npos;
  const ByteView all = buffer_;
  const ByteView checksum = all.substr(end + 1, 2);
  if (const size_t at = checksum.find_first_of("$%"); at != Bytes::npos) return end + 1 + at;
  // A '%' may be data, so it is the checksum that tells a notification.
  const ByteView raw = all.substr(position_ + 1, end - position_ - 1);
  const size_t at = raw.rfind("%Stop:");
  return at != Bytes::npos && is_checksum_of(raw.substr(at + 1), checksum) ? position_ + 1 + at : Bytes::npos;
}

void PacketReader::skip_cut_packet(size_t end) {
  const ByteView cut = ByteView(buffer_).substr(position_, end - position_);
  if (noise_.size() < kNoiseKept) noise_ += cut.substr(0, kNoiseKept);
  discard(cut);
  position_ = end;
  astray_ |= !expects_cuts_;
  if (astray_) return;
  constexpr size_t kMostCuts = 4096;
  if (cut_.size() == kMostCuts)
    fail<LinkError>("the stub sends packets that have no end; check that this port is a debugger stub's");
  cut_.push_back({.notification = cut[0] == '%', .damaged = true, .size = cut.size()});
}

std::optional<PacketReader::Packet> PacketReader::next() {
  while (ready_.empty() && position_ < buffer_.size()) {
    const char byte = buffer_[position_];
    if (byte == '$' || byte == '%') {
      const size_t end = buffer_.find_first_of("#$", position_ + 1);
      if (const size_t other = start_within(end); other != Bytes::npos) {
        skip_cut_packet(other);
        continue;
      }
      if (std::min(end, buffer_.size()) - position_ > kMaxPacket) refuse_size();
      if (end == Bytes::npos || end + 3 > buffer_.size()) break;
      take_packet(end);
      continue;
    }
    ++position_;
    if ((byte == '+' || byte == '-') && !astray_) {
      if (acknowledgements_) return Packet{{}, false, false, byte, 1};
      continue;
    }
    if (noise_.size() < kNoiseKept) noise_.push_back(byte);
    astray_ = true;
    discard({&byte, 1});
  }
  if (ready_.empty()) return std::nullopt;
  Packet packet = std::move(ready_.front());
  ready_.pop_front();
  return packet;
}

void PacketReader::take_packet(size_t end) {
  const ByteView all = buffer_;
  const ByteView raw = all.substr(position_ + 1, end - position_ - 1);
  std::optional<Bytes> payload = is_checksum_of(raw, all.substr(end + 1, 2)) ? expand_runs(raw) : std::nullopt;
  const bool notification = all[position_] == '%';
  position_ = end + 3;
  const bool damaged = !payload;
  astray_ = false;
  if (damaged) discard(raw);
  // Before a damaged packet, what looks cut is the start of that packet, in which noise has made a '$'.
  if (!damaged) ready_.swap(cut_);
  cut_.clear();
  cut_replies_ += static_cast<uint64_t>(std::ranges::count(ready_, false, &Packet::notification));
  ready_.push_back({damaged ? Bytes() : std::move(*payload), notification, damaged, 0, raw.size() + 4});
}

}  // namespace pmp
