#include "base/bytes.h"

#include "base/error.h"

namespace pmp {

uint64_t ByteCursor::varint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = u8();
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  fail<FormatError>("a number at byte {} is longer than 64 bits", position_);
}

int64_t ByteCursor::signed_varint() {
  const uint64_t value = varint();
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

void ByteCursor::overrun() const { fail<FormatError>("the data ends early, at byte {}", data_.size()); }

void put_number(Bytes& out, uint64_t value, size_t size) {
  const uint64_t little_endian = htole64(value);
  out.append(reinterpret_cast<const char*>(&little_endian), size);
}

void put_varint(Bytes& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void put_signed_varint(Bytes& out, int64_t value) {
  put_varint(out, (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
}

void put_sized(Bytes& out, ByteView data) {
  put_varint(out, data.size());
  out.append(data);
}

}  // namespace pmp
