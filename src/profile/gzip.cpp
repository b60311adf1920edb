#include "profile/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "base/units.h"

namespace pmp {
namespace {

/// zlib's way to ask for the largest window and a gzip header.
constexpr int kGzipWindow = MAX_WBITS + 16;

z_stream stream_of(ByteView input) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  return stream;
}

template <typename Sink>
void inflate_into(ByteView packed, const Sink& sink) {
  z_stream stream = stream_of(packed);
  if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, inflateEnd);
  std::array<char, 1 << 16> block{};
  while (true) {
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END)
      fail<FormatError>("its gzip data is damaged or cut short; copy it again");
    sink(ByteView(block.data(), block.size() - stream.avail_out));
    if (result == Z_OK) continue;
    // Files that were joined with cat are one gzip file too.
    if (!is_gzip(packed.substr(packed.size() - stream.avail_in))) return;
    inflateReset(&stream);
  }
}

}  // namespace

Bytes gzip(ByteView content) {
  constexpr int kMemoryLevel = 8;
  if (content.size() > INT32_MAX) fail("the output would be over 2 GiB; choose a part with --from, --to or --thread");
  z_stream stream = stream_of(content);
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> guard(&stream, deflateEnd);
  Bytes packed(deflateBound(&stream, content.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

Bytes gunzip(ByteView packed, size_t limit) {
  size_t size = 0;
  inflate_into(packed, [&](ByteView block) {
    size += block.size();
    if (size > limit) {
      fail<FormatError>(
          "its {} expand to over {}, the limit for that size; if it is a real profile, gunzip or split it",
          format_size(packed.size()), format_size(limit));
    }
  });
  Bytes content;
  content.reserve(size);
  inflate_into(packed, [&](ByteView block) { content += block; });
  return content;
}

}  // namespace pmp
