#include "capture/firmware/rtos/kernel_memory.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace pmp {

void KernelMemory::begin_halt(bool as_before) {
  halted_ = true;
  const std::multimap<Address, Block> before = std::exchange(blocks_, {});
  for (const auto& [start, block] : before) {
    if (as_before && block.needed) request({start, start + block.size});
  }
}

bool KernelMemory::is_ram(Range range) const {
  const Mapping* mapping = map_.find(range.start);
  return mapping != nullptr && !mapping->executable && range.start < range.end && range.end <= mapping->range.end;
}

std::pair<const Address, KernelMemory::Block>* KernelMemory::block_with(Range range) {
  const auto last = blocks_.upper_bound(range.start);
  const auto found =
      std::find_if(blocks_.begin(), last, [&](const auto& each) { return each.first + each.second.size >= range.end; });
  return found == last ? nullptr : &*found;
}

void KernelMemory::request(Range range) {
  constexpr uint64_t kLargestRead = 16 << 10;
  if (const Mapping* mapping = map_.find(range.start)) range.end = std::min(range.end, mapping->range.end);
  if (!halted_ || !is_ram(range) || range.size() > kLargestRead || block_with(range) != nullptr) return;
  Block& block = blocks_.emplace(range.start, Block{range.size()})->second;
  stub_.read_memory(range, [&block](MemoryCopy copy) { block.content = std::move(copy.bytes); });
}

std::optional<ByteView> KernelMemory::bytes(Range range) {
  if (!is_ram(range)) return std::nullopt;
  request(range);
  auto* const found = block_with(range);
  if (found == nullptr) return std::nullopt;
  auto& [start, block] = *found;
  block.needed = true;
  if (!block.content) stub_.link().wait_for_replies();
  if (!block.content || block.content->size() < range.end - start) return std::nullopt;
  return ByteView(*block.content).substr(range.start - start, range.size());
}

std::optional<uint64_t> KernelMemory::number(Range range) {
  const auto content = range.size() <= sizeof(uint64_t) ? bytes(range) : std::nullopt;
  if (!content) return std::nullopt;
  return load_number(content->data(), content->size(), firmware_.arch().byte_order);
}

std::string KernelMemory::text(Address address) {
  constexpr uint64_t kLongestName = 32;
  const Mapping* mapping = map_.find(address);
  const ByteView content = mapping == nullptr || mapping->executable
                               ? firmware_.elf().bytes_at({address})
                               : bytes({address, std::min(address + kLongestName, mapping->range.end)}).value_or("");
  return address == 0 ? "" : std::string(cut(content.substr(0, kLongestName), '\0').first);
}

}  // namespace pmp
