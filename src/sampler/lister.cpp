#include "sampler/lister.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "names/short_name.h"
#include "symbols/listing.h"

namespace pmp {
namespace {

/// In bytes. Of a long function only this much is kept around each sampled instruction.
constexpr uint64_t kAroundSample = 48;
constexpr uint64_t kLongFunction = 1024;
constexpr uint64_t kLongestFunction = 256 << 10;
constexpr size_t kMostInstructions = 16'000;

}  // namespace

void Lister::count(Id location) {
  if (const auto place = places_.find(location); place != places_.end()) ++place->second.samples;
}

std::vector<Lister::Function> Lister::sampled_functions() const {
  std::map<std::pair<Id, uint64_t>, Function> by_start;
  for (const auto& [location, place] : places_) {
    Module& module = place.rules->module();
    if (module.binary() == nullptr) continue;
    const Arch& arch = place.rules->code().arch();
    const FileAddress address = place.site.lookup(arch);
    const SymbolTable::Symbol* symbol = module.symbols().covering(address);
    const auto start = symbol != nullptr ? symbol->range.start : place.rules->function_start(address);
    if (!start || address.value - *start > kLongestFunction) continue;
    const Id id = builder_.catalog().locations[location].module;
    Function& function = by_start[{id, *start}];
    const uint64_t end =
        std::max(function.extent.range.end, symbol != nullptr ? symbol->range.end : address.value + 16);
    function.rules = place.rules;
    function.module = id;
    function.extent = {{*start, std::min(end, *start + kLongestFunction)}, (place.site.pointer & arch.mode_bit) != 0};
    function.samples += place.samples;
    function.sampled.push_back(address.value);
  }
  std::vector<Function> functions;
  functions.reserve(by_start.size());
  for (auto& [start, function] : by_start) functions.push_back(std::move(function));
  std::ranges::stable_sort(functions, std::greater(), [](const Function& function) {
    return std::pair(function.samples, function.rules->module().is_executable());
  });
  return functions;
}

Catalog::Listing Lister::listing_of(Function& function, Symbolizer& symbolizer) {
  Code& code = function.rules->code();
  std::ranges::sort(function.sampled);
  Catalog::Listing listing{function.module};
  for (const auto& [pointer, instruction] : list_instructions(code, function.extent)) {
    const uint64_t address = code.arch().untagged(pointer);
    std::string text = code.spell(pointer);
    const auto near = std::ranges::lower_bound(function.sampled, address - std::min(address, kAroundSample));
    const bool is_near = near != function.sampled.end() && *near <= address + kAroundSample;
    if ((!is_near && function.extent.range.size() > kLongFunction) || listing.instructions.size() == kLongestListing)
      continue;
    if (text.empty()) text = "bytes " + to_hex(code.bytes_at(address).substr(0, instruction.size));
    if (instruction.flow == Instruction::Flow::call && instruction.target)
      text += fmt::format("  <{}>",
                          short_name(symbolizer.frames_at({code.arch().untagged(*instruction.target)}).back().name));
    const SourceFrame source = symbolizer.frames_at({address}).front();
    listing.instructions.push_back(
        {address, instruction.size, builder_.file(source.file), source.line, std::move(text)});
  }
  return listing;
}

void Lister::list(const std::function<Symbolizer&(ModuleRules&)>& symbolizer_of) {
  size_t listed = 0;
  for (Function& function : sampled_functions()) {
    // Library code that only passes calls on is not worth its size.
    if (function.samples == 0 && !function.rules->module().is_executable()) continue;
    Catalog::Listing listing = listing_of(function, symbolizer_of(*function.rules));
    listed += listing.instructions.size();
    if (!listing.instructions.empty()) builder_.listing(std::move(listing));
    if (listed > kMostInstructions) return;
  }
}

}  // namespace pmp
