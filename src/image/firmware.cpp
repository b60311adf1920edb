#include "image/firmware.h"

#include <gelf.h>

#include <algorithm>
#include <bit>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "image/search_paths.h"

namespace pmp {
namespace {

/// Chips keep their peripherals in other stretches of this size than their RAM.
constexpr unsigned kRegionBits = 28;
/// The size that is assumed for a stack that has its RAM to itself.
constexpr uint64_t kLoneStack = 64 << 10;

/// The names that linker scripts give to the initial stack pointer.
bool names_stack_top(std::string_view symbol) {
  std::string name;
  for (const char letter : symbol) {
    if (letter != '_') name += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return name == "sp" || name == "stack" || name == "estack" || name == "initialsp" || name == "stackstart" ||
         (contains(name, "stack") && (contains(name, "top") || contains(name, "end") || contains(name, "pointer")));
}

void sort_by_start(std::vector<Range>& ranges) {
  std::sort(ranges.begin(), ranges.end(), [](const Range& a, const Range& b) { return a.start < b.start; });
}

/// Sorted, with those that touch or nearly touch made one.
std::vector<Range> merged(std::vector<Range> ranges) {
  constexpr uint64_t kPadding = 64;
  sort_by_start(ranges);
  std::vector<Range> result;
  for (const Range& range : ranges) {
    if (range.empty()) continue;
    if (result.empty() || range.start > result.back().end + kPadding) result.push_back(range);
    result.back().end = std::max(result.back().end, range.end);
  }
  return result;
}

}  // namespace

Firmware::Firmware(const std::string& path) {
  SearchPaths{path}.check();
  elf_ = ElfFile::open(path);
  if (!elf_ || !elf_->has_code() || elf_->code_ranges().empty() || elf_->head().segments.empty()) {
    fail("--exe {} has no linked code; give the ELF file that was flashed, not an object or a debug file", path);
  }
  arch_ = &variant_for_elf(*elf_->head().arch, [this](std::string_view name) { return elf_->section(name); });
  CodeFile file{.path = std::filesystem::absolute(path).lexically_normal(),
                .content = Fd::open(path),
                .executable = true,
                .bare_metal = true};
  file.head = file.content.read_at(0, CodeFile::kHeadSize);
  file_ = std::make_shared<CodeFile>(std::move(file));
  functions_ = SymbolTable(elf_->functions(), *arch_, elf_->code_ranges());
  if (const Address note = elf_->section_address(".note.gnu.build-id").value_or(0); note != 0) {
    build_id_ = {note, note + elf_->section(".note.gnu.build-id").size()};
  }
  find_stack_tops();
}

uint32_t Firmware::elf_flags() const {
  GElf_Ehdr header{};
  gelf_getehdr(elf_->elf(), &header);
  return header.e_flags;
}

void Firmware::find_stack_tops() {
  for (const ElfSymbol& symbol : elf_->data_symbols()) {
    if (symbol.size != 0) variables_.push_back({symbol.address, symbol.address + symbol.size});
    if (symbol.size == 0 && names_stack_top(symbol.name)) stack_tops_.push_back(symbol.address);
  }
  const auto initial_sp = arch_->bare_metal.initial_sp;
  for (const Segment& segment : elf_->head().segments) {
    if (initial_sp == nullptr || segment.type != PT_LOAD) continue;
    if (const auto top = initial_sp(elf_->bytes_at({segment.address}), elf_->head().entry)) stack_tops_.assign(1, *top);
  }
  std::sort(stack_tops_.begin(), stack_tops_.end());
  sort_by_start(variables_);
}

std::vector<Range> Firmware::ram() const {
  std::vector<Range> data;
  for (const Segment& segment : elf_->head().segments) {
    if (segment.type == PT_LOAD && segment.writable) {
      data.push_back({segment.address, segment.address + segment.memory_size});
    }
  }
  data = merged(std::move(data));
  std::vector<Range> all = data;
  for (const Address top : stack_tops_) {
    if (top == 0) continue;
    const Address region = (top - 1) >> kRegionBits << kRegionBits;
    Address bottom = top - std::min(kLoneStack, top - region);
    for (const Range& range : data) {
      if (range.start < top && range.start >= region) bottom = range.start;
    }
    all.push_back({bottom, top});
  }
  return all;
}

std::shared_ptr<const MemoryMap> Firmware::map(const std::vector<Range>& more_ram) const {
  const auto map = std::make_shared<MemoryMap>();
  map->bare_metal = true;
  std::vector<Mapping>& mappings = map->mappings;
  const auto by_start = [](const Mapping& a, const Mapping& b) { return a.range.start < b.range.start; };
  for (const Segment& segment : elf_->head().segments) {
    if (segment.type != PT_LOAD || !segment.executable || segment.file_size == 0) continue;
    // One segment can have both code and variables. Those are RAM below.
    Range code{segment.address, segment.address};
    for (const Range& section : elf_->code_ranges()) {
      if (section.start - code.start < segment.file_size) code.end = std::max(code.end, section.end);
    }
    if (!code.empty()) mappings.push_back({code, segment.offset, 1, true, false, file_->path, file_});
  }
  std::sort(mappings.begin(), mappings.end(), by_start);

  std::vector<Range> all = ram();
  all.insert(all.end(), more_ram.begin(), more_ram.end());
  const size_t code_count = mappings.size();
  for (Range rest : merged(std::move(all))) {
    for (size_t i = 0; i < code_count; ++i) {
      const Range code = mappings[i].range;
      if (code.end <= rest.start || code.start >= rest.end) continue;
      if (rest.start < code.start) mappings.push_back({{rest.start, code.start}});
      rest.start = code.end;
    }
    if (!rest.empty()) mappings.push_back({rest});
  }
  std::sort(mappings.begin(), mappings.end(), by_start);
  return map;
}

std::optional<Address> Firmware::stack_limit(Address sp) const {
  const auto after = std::partition_point(variables_.begin(), variables_.end(),
                                          [&](const Range& variable) { return variable.start < sp; });
  if (after != variables_.begin() && sp <= std::prev(after)->end) return std::prev(after)->end;
  const auto top = std::lower_bound(stack_tops_.begin(), stack_tops_.end(), sp);
  return top == stack_tops_.end() ? std::nullopt : std::optional(*top);
}

std::vector<Range> Firmware::flashed_code() const {
  std::vector<Range> ranges;
  for (const Range& section : elf_->code_ranges()) {
    for (const Segment& segment : elf_->head().segments) {
      // Code that is copied to RAM is not there yet at a reset.
      const bool in_place = segment.type == PT_LOAD && segment.load_address == segment.address;
      const bool inside = section.start >= segment.address && section.end - segment.address <= segment.file_size;
      if (in_place && inside) ranges.push_back(section);
    }
  }
  return ranges;
}

std::vector<MemoryCopy> Firmware::flash_content(size_t size) {
  std::vector<MemoryCopy> in_order;
  for (const Range& range : flashed_code()) {
    for (Address at = range.start; at < range.end; at += size) {
      const ByteView bytes = elf_->bytes_at({at}).substr(0, std::min<uint64_t>(size, range.end - at));
      if (bytes.empty()) break;
      in_order.push_back({at, Bytes(bytes)});
    }
  }
  std::vector<MemoryCopy> pieces;
  const ByteView note = elf_->bytes_at({build_id_.start}).substr(0, std::min<uint64_t>(build_id_.size(), size));
  if (!note.empty()) pieces.push_back({build_id_.start, Bytes(note)});
  // From the end, which any change in the length of a function moves, and then at ever closer intervals.
  const size_t count = in_order.size();
  if (count != 0) pieces.push_back(in_order.back());
  for (size_t stride = std::bit_ceil(count) / 2; stride > 0; stride /= 2) {
    for (size_t back = stride; back < count; back += 2 * stride) pieces.push_back(in_order[count - 1 - back]);
  }
  return pieces;
}

std::optional<Address> Firmware::first_difference(const MemoryCopy& expected, ByteView found) const {
  for (size_t i = 0; i < expected.bytes.size(); ++i) {
    const Address address = expected.start + i;
    if (i < found.size() && found[i] == expected.bytes[i]) continue;
    // Checksums and lengths go into vector tables and headers after the link.
    const bool patched = !functions_.all().empty() && functions_.covering({address}) == nullptr;
    if (!patched || build_id_.contains(address)) return address;
  }
  return std::nullopt;
}

std::optional<ProcessSpReader> Firmware::process_sp_reader() {
  const auto find = arch_->bare_metal.find_process_sp_reader;
  if (find == nullptr) return std::nullopt;
  for (const Range& range : flashed_code()) {
    constexpr uint64_t kPiece = 8 << 10;  // Half of what bytes_at() gives at least, so that pieces overlap.
    for (Address at = range.start; at < range.end; at += kPiece) {
      const ByteView code = elf_->bytes_at({at}).substr(0, std::min(2 * kPiece, range.end - at));
      if (code.empty()) break;
      if (const auto reader = find(code, at)) return reader;
    }
  }
  return std::nullopt;
}

}  // namespace pmp
