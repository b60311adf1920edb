#pragma once

#include <map>
#include <optional>
#include <set>

#include "image/firmware.h"
#include "rsp/client/stub.h"

namespace pmp {

/// A member of one of a kernel's structures. One that this build lacks has no size.
struct Field {
  uint64_t offset = 0;
  uint64_t size = 0;

  bool exists() const { return size != 0; }
  Range in(Address structure) const { return {structure + offset, structure + offset + size}; }
};

/// A kernel's data during one halt. It reads nothing outside RAM, and nothing twice.
class KernelMemory {
 public:
  KernelMemory(Stub& stub, Firmware& firmware, const MemoryMap& map) : stub_(stub), firmware_(firmware), map_(map) {}

  /// Forgets what it has read. With `as_before`, it asks at once for all that the last halt has needed, so that walking
  /// a list takes one round trip and not one for each item.
  void begin_halt(bool as_before);
  /// From now on, it has only what was asked for earlier.
  void end_halt() { halted_ = false; }

  bool is_ram(Range range) const;
  /// Queues a read. A range that runs out of RAM is cut there.
  void request(Range range);
  /// Waits if need be.
  std::optional<ByteView> bytes(Range range);
  std::optional<uint64_t> number(Range range);
  /// 0 if the field does not exist, or can't be read.
  uint64_t get(Address structure, Field field) { return number(field.in(structure)).value_or(0); }
  /// The string at `address`, which may be in flash.
  std::string text(Address address);

 private:
  struct Block {
    uint64_t size = 0;
    std::optional<Bytes> content;  ///< Once the reply has come.
    bool needed = false;
  };

  std::pair<const Address, Block>* block_with(Range range);

  Stub& stub_;
  Firmware& firmware_;
  const MemoryMap& map_;
  std::multimap<Address, Block> blocks_;
  bool halted_ = false;
};

}  // namespace pmp
