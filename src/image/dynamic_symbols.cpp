#include "image/dynamic_symbols.h"

#include <gelf.h>

#include <algorithm>
#include <map>

namespace pmp {
namespace {

constexpr uint64_t kMostDynamicSymbols = 1 << 22;

/// In the host's byte order. Null unless the file has all of it.
Elf_Data* loaded_data(Elf* elf, const ElfHead& head, uint64_t address, uint64_t size, Elf_Type type) {
  for (const Segment& segment : head.segments) {
    const uint64_t offset = address - segment.address;
    if (segment.type == PT_LOAD && offset < segment.file_size && size <= segment.file_size - offset)
      return elf_getdata_rawchunk(elf, static_cast<int64_t>(segment.offset + offset), size, type);
  }
  return nullptr;
}

std::vector<uint32_t> loaded_words(Elf* elf, const ElfHead& head, uint64_t address, uint64_t count) {
  const Elf_Data* data = loaded_data(elf, head, address, 4 * count, ELF_T_WORD);
  const auto* words = data == nullptr ? nullptr : static_cast<const uint32_t*>(data->d_buf);
  return words == nullptr ? std::vector<uint32_t>() : std::vector<uint32_t>(words, words + count);
}

/// The last symbol ends the chain that begins last. A chain's last hash has its low bit set.
uint64_t count_by_gnu_hash(Elf* elf, const ElfHead& head, uint64_t table) {
  constexpr uint64_t kLongestChain = 1024;
  const std::vector<uint32_t> header = loaded_words(elf, head, table, 4);
  if (header.empty()) return 0;
  const uint64_t first_hashed = header[1];
  const uint64_t buckets = table + 16 + uint64_t{header[2]} * head.arch->word_size;
  const std::vector<uint32_t> starts = loaded_words(elf, head, buckets, header[0]);
  const uint64_t start = starts.empty() ? 0 : *std::ranges::max_element(starts);
  for (uint64_t index = start; index >= first_hashed && index < start + kLongestChain; ++index) {
    const std::vector<uint32_t> hash = loaded_words(elf, head, buckets + 4 * (header[0] + index - first_hashed), 1);
    if (hash.empty() || (hash[0] & 1) != 0) return index + hash.size();
  }
  return 0;
}

}  // namespace

std::optional<DynamicSymbols> find_dynamic_symbols(Elf* elf, const ElfHead& head) {
  const auto segment = std::ranges::find(head.segments, uint32_t{PT_DYNAMIC}, &Segment::type);
  if (segment == head.segments.end()) return std::nullopt;
  Elf_Data* entries = loaded_data(elf, head, segment->address, segment->file_size, ELF_T_DYN);
  std::map<int64_t, uint64_t> values;
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr && entry.d_tag != DT_NULL; ++i)
    values[entry.d_tag] = entry.d_un.d_val;

  const std::vector<uint32_t> hash =
      values.contains(DT_HASH) ? loaded_words(elf, head, values[DT_HASH], 2) : std::vector<uint32_t>();
  const uint64_t count = !hash.empty()                  ? hash[1]
                         : values.contains(DT_GNU_HASH) ? count_by_gnu_hash(elf, head, values[DT_GNU_HASH])
                                                        : 0;
  if (count == 0 || count > kMostDynamicSymbols) return std::nullopt;
  Elf_Data* rows = loaded_data(elf, head, values[DT_SYMTAB], gelf_fsize(elf, ELF_T_SYM, count, EV_CURRENT), ELF_T_SYM);
  const Elf_Data* names = loaded_data(elf, head, values[DT_STRTAB], values[DT_STRSZ], ELF_T_BYTE);
  if (rows == nullptr || names == nullptr) return std::nullopt;
  return DynamicSymbols{rows, {static_cast<const char*>(names->d_buf), names->d_size}};
}

}  // namespace pmp
