#include "memory/memory_map.h"

#include <algorithm>

#include "base/text.h"

namespace pmp {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

std::optional<Mapping> parse_mapping(std::string_view line) {
  const auto word = [&line] {
    const auto [first, rest] = cut(line, ' ');
    line = rest;
    return first;
  };
  const auto [low, high] = cut(word(), '-');
  const std::string_view permissions = word();
  const auto start = parse_integer(low, 16);
  const auto end = parse_integer(high, 16);
  const auto offset = parse_integer(word(), 16);
  word();
  const auto inode = parse_integer(word());
  if (!start || !end || !offset || !inode || *end <= *start) return std::nullopt;

  line = trim(line);
  const bool deleted = line.ends_with(kDeleted);
  if (deleted) line.remove_suffix(kDeleted.size());
  return Mapping{{*start, *end}, *offset, *inode, contains(permissions, "x"), deleted, std::string(line), nullptr};
}

bool same_file(const Mapping& a, const Mapping& b) { return a.inode == b.inode && a.path == b.path; }

/// Some programs move their code to huge pages, by putting an anonymous copy in its place. That fills a gap between two
/// mappings of the file which is as long in the file as in memory, but for a page of padding.
void adopt_moved_code(const Mapping& before, Mapping& code, const Mapping& after) {
  constexpr uint64_t kLargestPadding = 64 << 10;
  const uint64_t offset = before.offset + before.range.size();
  const bool is_anonymous = code.inode == 0 ? !code.is_vdso() : code.path.starts_with("/anon_hugepage");
  if (!code.executable || !is_anonymous || before.inode == 0 || !same_file(before, after) ||
      before.range.end != code.range.start || after.offset <= offset ||
      (after.range.start - code.range.start) - (after.offset - offset) > kLargestPadding) {
    return;
  }
  code = {code.range, offset, before.inode, true, before.deleted, before.path, nullptr};
}

}  // namespace

bool climbs_up(std::string_view path) { return contains(path, "/../") || path.ends_with("/.."); }

bool CodeFile::is_linked_by_go() const {
  // The type and the owner of the ELF note with Go's build ID.
  constexpr std::string_view kNote("\4\0\0\0Go\0\0", 8);
  return contains(head, kNote);
}

CodeFile CodeFile::of(const Mapping& mapping, std::string_view program) {
  CodeFile file;
  file.path = mapping.path;
  if (program.ends_with(kDeleted)) program.remove_suffix(kDeleted.size());
  file.executable = program == mapping.path;
  return file;
}

MemoryMap MemoryMap::parse(std::string_view text) {
  MemoryMap map;
  for (const std::string_view line : split(text, '\n')) {
    auto mapping = parse_mapping(line);
    if (!mapping) continue;
    // The file is read in pieces while the process changes it; of overlapping lines, the later is newer.
    while (!map.mappings.empty() && map.mappings.back().range.end > mapping->range.start) map.mappings.pop_back();
    map.mappings.push_back(std::move(*mapping));
  }
  for (size_t i = 1; i + 1 < map.mappings.size(); ++i)
    adopt_moved_code(map.mappings[i - 1], map.mappings[i], map.mappings[i + 1]);
  return map;
}

const Mapping* MemoryMap::find(Address address) const {
  const auto at = std::partition_point(mappings.begin(), mappings.end(),
                                       [&](const Mapping& mapping) { return mapping.range.end <= address; });
  return at != mappings.end() && at->range.contains(address) ? &*at : nullptr;
}

uint64_t MemoryMap::start_in_archive(const Mapping& code) const {
  constexpr uint64_t kLargestPage = 64 << 10;
  if (!code.path.ends_with(".apk") && !code.path.ends_with(".zip") && !code.path.ends_with(".jar")) return 0;
  // Up to its code, a library lies in memory as in the file, but for a page of padding.
  const auto before = std::find_if(mappings.rend() - (&code - mappings.data()), mappings.rend(),
                                   [&](const Mapping& each) { return same_file(each, code); });
  const bool is_its_head = before != mappings.rend() && !before->executable && before->offset <= code.offset &&
                           (code.range.start - before->range.start) - (code.offset - before->offset) <= kLargestPage;
  return is_its_head ? before->offset : code.offset;
}

Range MemoryMap::head_of(const Mapping& code) const {
  if (code.is_vdso())
    return {code.range.start, code.range.start + std::min<uint64_t>(code.range.size(), CodeFile::kLargestVdso)};
  const uint64_t start = start_in_archive(code);
  for (auto index = static_cast<size_t>(&code - mappings.data()) + 1; index-- > 0;) {
    const Mapping& mapping = mappings[index];
    if (mapping.offset == start && same_file(mapping, code)) {
      return {mapping.range.start, mapping.range.start + CodeFile::kHeadSize};
    }
  }
  return {};
}

void MemoryMap::inherit_files(const MemoryMap& earlier) {
  for (Mapping& mapping : mappings) {
    const Mapping* old = mapping.has_code_file() ? earlier.find(mapping.range.start) : nullptr;
    if (old != nullptr && same_file(*old, mapping)) mapping.file = old->file;
  }
}

bool MemoryMap::same_code(const MemoryMap& other) const {
  const auto covers = [](const MemoryMap& a, const MemoryMap& b) {
    return std::all_of(b.mappings.begin(), b.mappings.end(), [&](const Mapping& mapping) {
      if (!mapping.executable) return true;
      const Mapping* twin = a.find(mapping.range.start);
      return twin != nullptr && twin->executable && twin->range == mapping.range && twin->file == mapping.file;
    });
  };
  return covers(*this, other) && covers(other, *this);
}

}  // namespace pmp
