#include "capture/gdbserver/stack_cache.h"

#include <algorithm>
#include <boost/crc.hpp>

#include "base/text.h"
#include "rsp/client/session.h"

namespace pmp {
namespace {

class CachedRead : public std::enable_shared_from_this<CachedRead> {
 public:
  CachedRead(Session& session, std::shared_ptr<StackCache> cache, Range range, std::function<void(MemoryCopy)> done)
      : session_(session),
        cache_(std::move(cache)),
        copy_{range.start, cache_->guess(range)},
        pieces_(cache_->pieces(range)),
        done_(std::move(done)) {}

  void start() {
    if (pieces_.size() == 1) return read_on();
    session_.link().send(fmt::format("qCRC:{:x},{:x}", copy_.start, copy_.bytes.size()),
                         [self = shared_from_this()](const Reply& reply) {
                           if (reply.data.starts_with('C'))
                             self->wanted_ = parse_integer<uint32_t>(ByteView(reply.data).substr(1), 16);
                           self->read_on();
                         });
  }

 private:
  void read_on() {
    if (next_ == pieces_.size() || (wanted_ && wanted_ == StackCache::checksum(copy_.bytes))) {
      cache_->learn(copy_);
      return done_(std::move(copy_));
    }
    const Range piece = pieces_[next_++];
    session_.read_memory(piece, [self = shared_from_this(), piece](const MemoryCopy& part) {
      self->take(piece, part.bytes);
      self->read_on();
    });
  }

  /// The copy ends at the first hole.
  void take(Range piece, ByteView bytes) {
    const size_t offset = piece.start - copy_.start;
    if (offset >= copy_.bytes.size()) return;
    copy_.bytes.replace(offset, bytes.size(), bytes);
    if (bytes.size() < piece.size()) copy_.bytes.resize(offset + bytes.size());
  }

  Session& session_;
  std::shared_ptr<StackCache> cache_;
  MemoryCopy copy_;
  std::vector<Range> pieces_;
  size_t next_ = 0;
  std::optional<uint32_t> wanted_;
  std::function<void(MemoryCopy)> done_;
};

}  // namespace

uint32_t StackCache::checksum(ByteView bytes) {
  // gdb's manual, "qCRC": IEEE 802.3's polynomial, but with the highest bit first and no inversion at the end.
  return boost::crc<32, 0x04c11db7, 0xffffffff, 0, false, false>(bytes.data(), bytes.size());
}

Bytes StackCache::guess(Range range) const {
  Bytes bytes;
  for (Address at = range.start; at < range.end; at += kCell) {
    const auto cell = cells_.find(at);
    put_number(bytes, cell == cells_.end() ? 0 : cell->second.value, kCell);
  }
  return bytes;
}

bool StackCache::is_suspect(Address cell) const {
  const auto found = cells_.find(cell);
  return found == cells_.end() || found->second.suspect_until > copies_;
}

std::vector<Range> StackCache::pieces(Range range) const {
  // One more request and its reply take as long as this much memory.
  constexpr uint64_t kWorthARequest = 24;
  constexpr uint64_t kFirstOfTheRest = 64;
  std::vector<Range> pieces;
  for (Address at = range.start; at < range.end; at += kCell) {
    if (!is_suspect(at)) continue;
    if (pieces.empty() || at - pieces.back().end > kWorthARequest) pieces.push_back({at, at});
    pieces.back().end = at + kCell;
  }
  // The rest from the innermost frames outward, in growing pieces.
  const size_t suspects = pieces.size();
  uint64_t size = kFirstOfTheRest;
  for (size_t i = 0; i <= suspects; ++i) {
    const Address end = i < suspects ? pieces[i].start : range.end;
    for (Address at = i > 0 ? pieces[i - 1].end : range.start; at < end; at = pieces.back().end) {
      pieces.push_back({at, at + std::min(size, end - at)});
      if (pieces.back().size() == size) size *= 2;
    }
  }
  return pieces;
}

void StackCache::learn(const MemoryCopy& copy) {
  constexpr uint64_t kSuspectFor = 24;
  constexpr size_t kMostCells = 1 << 15;
  if (cells_.size() > kMostCells) cells_.clear();
  ++copies_;
  for (size_t at = 0; at + kCell <= copy.bytes.size(); at += kCell) {
    const uint64_t value = load_number(&copy.bytes[at], kCell);
    Cell& cell = cells_.try_emplace(copy.start + at, Cell{value}).first->second;
    if (cell.value != value) cell = {value, copies_ + kSuspectFor};
  }
}

void read_through_cache(Session& session, std::shared_ptr<StackCache> cache, Range range,
                        std::function<void(MemoryCopy)> done) {
  range = {range.start - range.start % StackCache::kCell, range.end - range.end % StackCache::kCell};
  if (range.empty()) return done({range.start, {}});
  std::make_shared<CachedRead>(session, std::move(cache), range, std::move(done))->start();
}

}  // namespace pmp
