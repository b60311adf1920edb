#include "image/elf_head.h"

#include <elf.h>

#include "base/text.h"

namespace pmp {
namespace {

template <typename T>
std::optional<T> structure_at(ByteView bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, &bytes[offset], sizeof(T));
  return value;
}

template <typename Header, typename ProgramHeader>
void read_segments(ByteView bytes, ElfHead& head) {
  const auto header = structure_at<Header>(bytes, 0);
  if (!header) return;
  head.entry = header->e_entry;
  for (uint64_t i = 0; i < header->e_phnum; ++i) {
    const auto row = structure_at<ProgramHeader>(bytes, header->e_phoff + i * sizeof(ProgramHeader));
    if (!row) return;
    head.segments.push_back({row->p_type, (row->p_flags & PF_X) != 0, row->p_offset, row->p_vaddr, row->p_filesz,
                             row->p_memsz, (row->p_flags & PF_W) != 0, row->p_paddr});
  }
}

std::vector<Range> loaded_ranges(const ElfHead& head) {
  std::vector<Range> ranges;
  for (const Segment& segment : head.segments) {
    if (segment.type == PT_LOAD) ranges.push_back({segment.address, segment.address + segment.memory_size});
  }
  return ranges;
}

}  // namespace

std::string build_id_in_notes(ByteView notes) {
  constexpr uint64_t kMaxSize = 64;
  const auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t{3}; };
  uint64_t at = 0;
  while (const auto note = structure_at<Elf32_Nhdr>(notes, at)) {
    const uint64_t name = at + sizeof(Elf32_Nhdr);
    const uint64_t content = name + padded(note->n_namesz);
    if (content + note->n_descsz > notes.size()) break;
    if (note->n_type == NT_GNU_BUILD_ID && notes.substr(name, 3) == "GNU" && note->n_descsz <= kMaxSize) {
      return to_hex(notes.substr(content, note->n_descsz));
    }
    at = content + padded(note->n_descsz);
  }
  return {};
}

ElfHead ElfHead::parse(ByteView bytes) {
  ElfHead head;
  head.arch = arch_for_elf(bytes);
  if (head.arch == nullptr) return head;
  if (head.arch->word_size == 8) {
    read_segments<Elf64_Ehdr, Elf64_Phdr>(bytes, head);
  } else {
    read_segments<Elf32_Ehdr, Elf32_Phdr>(bytes, head);
  }
  for (const Segment& segment : head.segments) {
    if (segment.type == PT_NOTE && segment.offset < bytes.size() && head.build_id.empty()) {
      head.build_id = build_id_in_notes(bytes.substr(segment.offset, segment.file_size));
    }
  }
  return head;
}

bool ElfHead::could_be(const ElfHead& other) const {
  if (arch == nullptr || other.arch == nullptr) return true;
  if (arch->elf_machine != other.arch->elf_machine || arch->word_size != other.arch->word_size) return false;
  if (!build_id.empty() && !other.build_id.empty()) return build_id == other.build_id;
  if (segments.empty() || other.segments.empty()) return true;
  return entry == other.entry && loaded_ranges(*this) == loaded_ranges(other);
}

}  // namespace pmp
