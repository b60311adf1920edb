#include "capture/gdbserver/loaded_modules.h"

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

const Segment* first_segment(const ElfHead& head, uint32_t type) {
  const auto found = std::ranges::find(head.segments, type, &Segment::type);
  return found == head.segments.end() ? nullptr : &*found;
}

/// Where the file's first byte is meant to be in memory.
Address start_of_image(const ElfHead& head) {
  const Segment* first = first_segment(head, PT_LOAD);
  return first == nullptr ? 0 : first->address - first->offset;
}

}  // namespace

LoadedModules::LoadedModules(Stub& stub, std::string path, ElfHead program)
    : stub_(stub),
      path_(std::move(path)),
      program_(std::move(program)),
      arch_(*program_.arch),
      auxiliary_(stub.read_object("auxv", "")) {
  // By the program headers and not the entry point, so that the head is found even if --exe is another build.
  constexpr uint64_t kPage = 4096;
  if (auxiliary(AT_PHDR) != 0) bias_ = (auxiliary(AT_PHDR) & ~(kPage - 1)) - start_of_image(program_);
  refresh();
}

Bytes LoadedModules::read(Range range) {
  const auto bytes = std::make_shared<Bytes>();
  stub_.read_memory(range, [bytes](MemoryCopy copy) { *bytes = std::move(copy.bytes); });
  stub_.link().wait_for_replies();
  return *bytes;
}

uint64_t LoadedModules::value_in(ByteView pairs, uint64_t key) const {
  const size_t word = arch_.word_size;
  for (size_t at = 0; at + 2 * word <= pairs.size(); at += 2 * word) {
    if (arch_.load(pairs.substr(at, word)) == key) return arch_.load(pairs.substr(at + word, word));
  }
  return 0;
}

Address LoadedModules::first_link() {
  constexpr uint64_t kLargestTable = 16 << 10;
  const Segment* table = first_segment(program_, PT_DYNAMIC);
  if (table == nullptr) return 0;
  const Address start = bias_ + table->address;
  const Address debug = value_in(read({start, start + std::min(table->file_size, kLargestTable)}), DT_DEBUG);
  return debug == 0 ? 0 : word_at(debug + arch_.word_size);
}

std::shared_ptr<const CodeFile> LoadedModules::add(MemoryMap& map, const std::string& path, Address start) {
  const auto file = std::make_shared<CodeFile>();
  file->path = path;
  file->executable = map.mappings.empty();
  file->head = read({start, start + CodeFile::kShortHeadSize});
  const ElfHead head = ElfHead::parse(file->head);
  // An emulator often runs on this machine, with this machine's libraries.
  Fd here = Fd::open(path);
  if (!head.build_id.empty() && ElfHead::parse(here.read_at(0, CodeFile::kHeadSize)).build_id == head.build_id)
    file->content = std::move(here);
  if (file->is_vdso()) file->content = Fd::in_memory(read({start, start + CodeFile::kLargestVdso}));
  for (const Segment& segment : head.segments) {
    if (segment.type != PT_LOAD || !segment.executable) continue;
    const Address code = start - start_of_image(head) + segment.address;
    map.mappings.push_back({{code, code + segment.memory_size}, segment.offset, 1, true, false, path, file});
  }
  return file;
}

void LoadedModules::refresh() {
  constexpr size_t kMostLibraries = 1024;
  constexpr uint64_t kLongestPath = 256;
  const auto map = std::make_shared<MemoryMap>();
  executable_ = add(*map, path_, bias_ + start_of_image(program_));
  if (auxiliary(AT_SYSINFO_EHDR) != 0) add(*map, std::string(kVdsoPath), auxiliary(AT_SYSINFO_EHDR));
  // A link_map begins with the library's bias, its path, its dynamic section, and the next entry.
  const size_t word = arch_.word_size;
  Address link = first_link();
  for (size_t i = 0; link != 0 && i < kMostLibraries; ++i, link = word_at(link + 3 * word)) {
    const Address name = word_at(link + word);
    const std::string path(cut(read({name, name + kLongestPath}), '\0').first);
    if (i > 0 && path.starts_with('/') && !climbs_up(path)) add(*map, path, word_at(link));
  }
  std::ranges::sort(map->mappings, {}, [](const Mapping& mapping) { return mapping.range.start; });
  map->inherit_files(*map_);
  map_ = map;
}

}  // namespace pmp
