#include "trace/loaded_code.h"

#include <elf.h>

#include <algorithm>

#include "symbols/listing.h"

namespace pmp {
namespace {

/// Permissions may change and a mapping may be split, while the code stays.
bool shows_same_bytes(const Mapping* a, const Mapping& b) {
  return a != nullptr && a->inode == b.inode && a->range.start - a->offset == b.range.start - b.offset;
}

/// A segment is mapped in whole pages, and what they have before and behind it is never used at that address.
std::vector<Range> slack_of(const LoadedModule& module) {
  constexpr uint64_t kPage = 4096;
  const std::vector<Segment>& segments = module.rules->module().head().segments;
  std::vector<Range> slack;
  for (const Segment& code : segments) {
    if (code.type != PT_LOAD || !code.executable) continue;
    const uint64_t end = code.address + code.memory_size;
    for (const Range part : {Range{end, (end + kPage - 1) & -kPage}, Range{code.address & -kPage, code.address}}) {
      const bool used = std::any_of(segments.begin(), segments.end(), [&](const Segment& other) {
        return other.type == PT_LOAD && other.address < part.end && part.start < other.address + other.memory_size;
      });
      if (!used && !part.empty() && module.mapping.range.contains(part.start + module.bias))
        slack.push_back({part.start + module.bias, part.end + module.bias});
    }
  }
  return slack;
}

std::optional<std::pair<Address, Bytes>> take_room(Range& room, const Detour& detour) {
  const uint64_t alignment = detour.alignment;
  const Address place = (room.start + alignment - 1) & -alignment;
  Bytes code = place < room.end ? detour.copy(place) : "";
  if (code.empty() || code.size() > room.end - place) return std::nullopt;
  room.start = place + code.size();
  return std::pair(place, std::move(code));
}

}  // namespace

void LoadedCode::refresh() {
  const MemoryMap map = MemoryMap::parse(debuggee_.proc_file(0, "maps"));
  if (map.mappings.empty()) return;
  for (LoadedModule& module : modules_)
    module.unloaded |= !shows_same_bytes(map.find(module.mapping.range.start), module.mapping);
  std::vector<const Mapping*> fresh;
  std::vector<Range> heads;
  for (const Mapping& mapping : map.mappings) {
    if (!mapping.has_code_file() || mapping.is_vdso() || find(mapping.range.start) != nullptr) continue;
    fresh.push_back(&mapping);
    heads.push_back(map.head_of(mapping));
  }
  if (fresh.empty()) return;
  const std::string program = debuggee_.program_path();
  std::vector<Bytes> contents = debuggee_.read(debuggee_.pid(), heads);
  for (size_t i = 0; i < fresh.size(); ++i) {
    const auto file = std::make_shared<CodeFile>(CodeFile::of(*fresh[i], program));
    file->head = std::move(contents[i]);
    modules_.push_back({*fresh[i]});
    modules_.back().mapping.file = file;
  }
}

LoadedModule* LoadedCode::find(Address address) {
  for (LoadedModule& module : modules_) {
    if (!module.unloaded && module.mapping.range.contains(address)) return &module;
  }
  return nullptr;
}

ModuleRules* LoadedCode::open(LoadedModule& module) {
  if (module.opened) return module.rules;
  ModuleRules* rules = module.mapping.file->head.empty() ? nullptr : cache_.get(module.mapping.file, debuggee_.arch());
  module.opened = true;
  if (rules == nullptr || rules->module().binary() == nullptr) return nullptr;
  module.rules = rules;
  module.bias = rules->module().bias(module.mapping);
  module.room = slack_of(module);
  return rules;
}

/// Adds the padding behind one more function.
bool LoadedCode::add_padding_room(LoadedModule& module) {
  constexpr uint64_t kLeast = 6;
  constexpr uint64_t kMost = 63;
  Code& code = module.rules->code();
  const std::vector<SymbolTable::Symbol>& symbols = module.rules->module().symbols().all();
  while (module.padding_searched + 1 < symbols.size()) {
    const SymbolTable::Symbol& function = symbols[module.padding_searched++];
    const Range gap{function.range.end, symbols[module.padding_searched].range.start};
    if (gap.empty() || gap.size() < kLeast || gap.size() > kMost ||
        !module.mapping.range.contains(gap.end + module.bias) ||
        module.rules->module().symbols().covering({gap.start}) != nullptr) {
      continue;
    }
    uint64_t at = gap.start;
    while (at < gap.end && code.at(at) != nullptr && code.at(at)->padding) at += code.at(at)->size;
    if (at != gap.end) continue;
    // Assembly code may run on through its padding into the next function.
    const std::vector<ListedInstruction> listing = list_instructions(code, function);
    if (listing.empty()) continue;
    const auto& [address, last] = listing.back();
    const bool leaves = last.flow == Instruction::Flow::ret || last.flow == Instruction::Flow::jump;
    const bool jumps_there = std::any_of(listing.begin(), listing.end(), [&](const ListedInstruction& each) {
      return gap.contains(each.instruction.target.value_or(0));
    });
    if (!leaves || jumps_there || last.condition != Instruction::kAlways || address + last.size != gap.start) continue;
    module.room.push_back({gap.start + module.bias, gap.end + module.bias});
    return true;
  }
  return false;
}

std::optional<std::pair<Address, Bytes>> LoadedCode::place(LoadedModule& module, const Detour& detour) {
  const auto within = [&](LoadedModule& host) -> std::optional<std::pair<Address, Bytes>> {
    for (size_t i = 0; i < host.room.size() || (&host == &module && detour.fits_in_padding && add_padding_room(host));
         ++i) {
      if (auto taken = take_room(host.room[i], detour)) return taken;
    }
    return std::nullopt;
  };
  if (auto taken = within(module)) return taken;
  if (detour.same_module_only) return std::nullopt;
  for (LoadedModule& host : modules_) {
    const bool stays = host.is_program() || host.is_loader() || host.name().starts_with("libc.so");
    if (&host == &module || !stays || host.unloaded || open(host) == nullptr) continue;
    if (auto taken = within(host)) return taken;
  }
  return std::nullopt;
}

}  // namespace pmp
