#include "image/elf_head.h"

#include <elf.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

static_assert(std::endian::native == std::endian::little, "of pmp, only the agent runs on big-endian machines");

template <typename T>
std::optional<T> structure_at(ByteView bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, &bytes[offset], sizeof(T));
  return value;
}

/// The value of a field of a structure that was copied from the file.
template <typename Field>
Field field_value(const Field& field, ByteOrder order) {
  return static_cast<Field>(load_number(reinterpret_cast<const char*>(&field), sizeof field, order));
}

template <typename Header, typename ProgramHeader>
void read_segments(ByteView bytes, const Fd* file, ElfHead& head) {
  const auto get = [&](const auto& field) { return field_value(field, head.arch->byte_order); };
  const auto header = structure_at<Header>(bytes, 0);
  if (!header) return;
  head.entry = get(header->e_entry);
  const uint64_t start = get(header->e_phoff);
  const size_t size = get(header->e_phnum) * sizeof(ProgramHeader);
  const Bytes table =
      file != nullptr ? file->read_at(start, size) : Bytes(bytes.substr(std::min<uint64_t>(start, bytes.size()), size));
  for (size_t at = 0; at < size; at += sizeof(ProgramHeader)) {
    const auto row = structure_at<ProgramHeader>(table, at);
    if (!row) return;
    head.segments.push_back({get(row->p_type), (get(row->p_flags) & PF_X) != 0, get(row->p_offset), get(row->p_vaddr),
                             get(row->p_filesz), get(row->p_memsz), (get(row->p_flags) & PF_W) != 0,
                             get(row->p_paddr)});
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

std::string build_id_in_notes(ByteView notes, ByteOrder order) {
  constexpr uint64_t kMaxSize = 64;
  const auto padded = [](uint64_t size) { return (size + 3) & ~uint64_t{3}; };
  uint64_t at = 0;
  while (const auto note = structure_at<Elf32_Nhdr>(notes, at)) {
    const uint64_t size = field_value(note->n_descsz, order);
    const uint64_t name = at + sizeof(Elf32_Nhdr);
    const uint64_t content = name + padded(field_value(note->n_namesz, order));
    if (content + size > notes.size()) break;
    if (field_value(note->n_type, order) == NT_GNU_BUILD_ID && notes.substr(name, 3) == "GNU" && size <= kMaxSize) {
      return to_hex(notes.substr(content, size));
    }
    at = content + padded(size);
  }
  return {};
}

ElfHead ElfHead::read(const Fd& file) {
  constexpr size_t kRoomForNotes = 16 << 10;
  const Bytes bytes = file.read_at(0, kRoomForNotes);
  return parse(bytes, arch_for_elf(bytes), &file);
}

ElfHead ElfHead::parse(ByteView bytes, const Arch* arch, const Fd* file) {
  ElfHead head;
  head.arch = arch;
  if (arch == nullptr) {
    head.unknown_cpu = describe_elf_cpu(bytes);
    return head;
  }
  if (head.arch->word_size == 8) {
    read_segments<Elf64_Ehdr, Elf64_Phdr>(bytes, file, head);
  } else {
    read_segments<Elf32_Ehdr, Elf32_Phdr>(bytes, file, head);
  }
  for (const Segment& segment : head.segments) {
    if (segment.type == PT_NOTE && segment.offset < bytes.size() && head.build_id.empty()) {
      head.build_id = build_id_in_notes(bytes.substr(segment.offset, segment.file_size), arch->byte_order);
    }
  }
  return head;
}

void ElfHead::refuse_unknown_cpu(std::string_view what) const {
  if (unknown_cpu.empty()) return;
  fail("{} is built for {}, which pmp does not know; it knows {}", printable(what), unknown_cpu, arch_names());
}

bool ElfHead::could_be(const ElfHead& other) const {
  if (arch == nullptr || other.arch == nullptr) return true;
  if (!arch->runs_files_of(*other.arch)) return false;
  if (!build_id.empty() && !other.build_id.empty()) return build_id == other.build_id;
  if (segments.empty() || other.segments.empty()) return true;
  return entry == other.entry && loaded_ranges(*this) == loaded_ranges(other);
}

}  // namespace pmp
