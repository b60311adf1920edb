#pragma once

#include <functional>
#include <map>
#include <memory>

#include "memory/stack_memory.h"

namespace pmp {

class Session;

/// A thread's stack as it was last read, for a line on which bytes are hold time.
///
/// Most of a stack stays as it is from one sample to the next. So the stub is asked for the checksum of the whole,
/// and then for pieces, those that have changed lately first, until what is known has that checksum.
class StackCache {
 public:
  /// Ranges begin and end at multiples of this.
  static constexpr uint64_t kCell = 8;

  /// The checksum of `qCRC`.
  static uint32_t checksum(ByteView bytes);

  /// What is known of a range, with zeros for the rest.
  Bytes guess(Range range) const;
  /// Cuts a range into pieces, in the order in which to read them.
  std::vector<Range> pieces(Range range) const;
  void learn(const MemoryCopy& copy);

 private:
  struct Cell {
    uint64_t value = 0;
    uint64_t suspect_until = 0;  ///< A count of copies.
  };

  bool is_suspect(Address cell) const;

  std::map<Address, Cell> cells_;
  uint64_t copies_ = 0;
};

/// Like Session::read_memory(), but `done` comes only after replies have led to further requests. The memory must
/// hold still until then.
void read_through_cache(Session& session, std::shared_ptr<StackCache> cache, Range range,
                        std::function<void(MemoryCopy)> done);

}  // namespace pmp
