#include "trace/breakpoints.h"

#include <elf.h>

namespace pmp {
namespace {

/// The loader changes such code, so the file does not say what a copy should hold.
bool has_text_relocations(const ElfFile& binary) {
  const size_t word = binary.head().arch->word_size;
  const ByteView table = binary.section(".dynamic");
  for (size_t at = 0; at + 2 * word <= table.size(); at += 2 * word) {
    const uint64_t tag = load_number(&table[at], word);
    if (tag == DT_TEXTREL || (tag == DT_FLAGS && (load_number(&table[at + word], word) & DF_TEXTREL) != 0)) return true;
  }
  return false;
}

}  // namespace

void Breakpoint::step_over(Registers& registers) const {
  if (detour.emulate) return detour.emulate(registers);
  registers.pc = copy;
}

std::pair<Breakpoint*, std::string_view> Breakpoints::prepare(LoadedModule& module, CodePointer pointer) {
  const Address address = arch_.untagged(pointer) + module.bias;
  if (Breakpoint* known = at(address)) return {known, ""};
  Code& code = module.rules->code();
  if (has_text_relocations(*module.rules->module().binary()))
    return {nullptr, "the loader changes its module's code; build that with -fPIC"};
  const ByteView bytes = code.bytes_at(arch_.untagged(pointer));
  auto detour = plan_detour(arch_, bytes, pointer + module.bias);
  if (!detour || (detour->is_ruled_out != nullptr && detour->is_ruled_out(debuggee_.proc_file(0, "status"))))
    return {nullptr, "its first instruction can't be run anywhere else; trace its callers"};
  Breakpoint point{&module, address, breakpoint_instruction(arch_, address != pointer + module.bias),
                   Bytes(bytes.substr(0, detour->size)), std::move(*detour)};
  if (point.detour.copy) {
    auto placed = code_.place(module, point.detour);
    if (!placed) return {nullptr, "the program has no more room for copies of instructions; trace fewer functions"};
    point.copy = placed->first;
    point.unwritten_copy = std::move(placed->second);
  }
  return {by_address_[address] = &all_.emplace_back(std::move(point)), ""};
}

/// Whether `found` is the point's instruction, with its breakpoint or without. Assembly code may enter an instruction
/// behind its prefix, so another breakpoint of ours can be within it.
bool Breakpoints::holds(const Breakpoint& point, Bytes found, bool armed) const {
  const auto end = by_address_.lower_bound(point.address + found.size());
  for (auto inner = by_address_.upper_bound(point.address); inner != end; ++inner) {
    const size_t at = inner->first - point.address;
    const ByteView trap = inner->second->instruction.substr(0, found.size() - at);
    if (found.compare(at, trap.size(), trap) == 0) found.replace(at, trap.size(), point.original, at, trap.size());
  }
  return found == (armed ? Bytes(point.instruction) + point.original.substr(point.instruction.size()) : point.original);
}

bool Breakpoints::change(int process, const std::vector<Breakpoint*>& points, bool armed) {
  const uint64_t unit = arch_.breakpoint.write_unit;
  std::vector<Range> ranges;
  ranges.reserve(points.size());
  for (const Breakpoint* point : points)
    ranges.push_back({point->address & -unit, (point->address + point->original.size() + unit - 1) & -unit});
  const std::vector<Bytes> found = debuggee_.read(process, ranges);
  std::map<Address, Bytes> words;
  std::vector<Breakpoint*> changed;
  bool readable = true;
  for (size_t i = 0; i < points.size(); ++i) {
    Breakpoint& point = *points[i];
    const size_t offset = point.address - ranges[i].start;
    const size_t size = point.instruction.size();
    if (found[i].size() != ranges[i].size()) {
      readable &= !point.is_set();
      continue;
    }
    // Only what is exactly as we expect is touched: someone else may have changed the code by now.
    const bool as_expected = holds(point, found[i].substr(offset, point.original.size()), !armed);
    if (armed && (point.state == Breakpoint::State::unset || point.is_foreign()))
      point.state = as_expected ? Breakpoint::State::unset : Breakpoint::State::foreign;
    if (!as_expected) continue;
    words.try_emplace(ranges[i].start, found[i].substr(0, unit))
        .first->second.replace(offset, size, armed ? point.instruction : ByteView(point.original).substr(0, size));
    changed.push_back(&point);
  }
  const bool written = debuggee_.write(process, {words.begin(), words.end()});
  for (Breakpoint* point : changed) {
    if (process != debuggee_.pid() || point->is_foreign()) continue;
    if (written) point->state = armed ? Breakpoint::State::set : Breakpoint::State::unset;
    if (!written && !point->is_set()) point->state = Breakpoint::State::uncertain;
  }
  return written && readable;
}

void Breakpoints::set(const std::vector<Breakpoint*>& points, bool armed) {
  std::vector<std::pair<Address, Bytes>> copies;
  for (const Breakpoint* point : points) {
    if (armed && !point->unwritten_copy.empty()) copies.emplace_back(point->copy, point->unwritten_copy);
  }
  if (!debuggee_.write(debuggee_.pid(), copies)) return;
  for (Breakpoint* point : points) {
    if (armed) point->unwritten_copy.clear();
  }
  change(debuggee_.pid(), points, armed);
}

bool Breakpoints::remove_from(int process) {
  std::vector<Breakpoint*> points;
  points.reserve(by_address_.size());
  for (const auto& [address, point] : by_address_) {
    if (!point->is_foreign()) points.push_back(point);
  }
  return change(process, points, false);
}

bool Breakpoints::share_memory(int parent, int child) {
  // The flags of the clone would tell, but a stub does not show them. The last byte of an ELF file's identification
  // is padding.
  for (const LoadedModule& module : code_.modules()) {
    if (module.rules == nullptr || module.unloaded) continue;
    for (const Segment& segment : module.rules->module().head().segments) {
      if (segment.type != PT_LOAD || segment.offset != 0) continue;
      const Range byte{module.bias + segment.address + EI_NIDENT - 1, module.bias + segment.address + EI_NIDENT};
      const Bytes before = debuggee_.read(child, {byte})[0];
      if (before.empty()) return false;
      const Bytes mark(1, static_cast<char>(~before[0]));
      const bool shared = debuggee_.write(child, {{byte.start, mark}}) && debuggee_.read(parent, {byte})[0] == mark;
      debuggee_.write(child, {{byte.start, before}});
      return shared;
    }
  }
  return false;
}

void Breakpoints::forget_unloaded() {
  std::erase_if(by_address_, [](const auto& entry) { return entry.second->module->unloaded; });
}

Breakpoint* Breakpoints::at(Address address) {
  const auto found = by_address_.find(address);
  return found == by_address_.end() ? nullptr : found->second;
}

Breakpoint* Breakpoints::with_copy_at(Address address) {
  for (const auto& [own, point] : by_address_) {
    if (point->detour.copy && point->copy == address) return point;
  }
  return nullptr;
}

}  // namespace pmp
