#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace pmp {

/// Raw bytes live in strings: they are what sockets, files and compressors exchange.
using Bytes = std::string;
using ByteView = std::string_view;

/// The little-endian number of `size` bytes (at most 8) at `data`. The caller has checked the bounds.
inline uint64_t load_number(const char* data, size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, data, size);
  return le64toh(value);
}

/// Reads untrusted bytes in order. Every overrun throws FormatError.
class ByteCursor {
 public:
  explicit ByteCursor(ByteView data) : data_(data) {}

  bool done() const { return position_ == data_.size(); }
  size_t remaining() const { return data_.size() - position_; }

  ByteView take(uint64_t size) {
    if (size > remaining()) overrun();
    const ByteView part = data_.substr(position_, size);
    position_ += size;
    return part;
  }
  uint64_t number(size_t size) { return load_number(take(size).data(), size); }
  uint8_t u8() { return static_cast<uint8_t>(take(1)[0]); }
  uint32_t u32() { return static_cast<uint32_t>(number(4)); }
  /// Unsigned LEB128.
  uint64_t varint();
  /// Zigzag in LEB128.
  int64_t signed_varint();
  /// A varint length, then that many bytes.
  ByteView sized() { return take(varint()); }

 private:
  [[noreturn]] void overrun() const;

  ByteView data_;
  size_t position_ = 0;
};

void put_number(Bytes& out, uint64_t value, size_t size);
void put_varint(Bytes& out, uint64_t value);
void put_signed_varint(Bytes& out, int64_t value);
void put_sized(Bytes& out, ByteView data);

}  // namespace pmp
