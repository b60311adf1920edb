#include "profile/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "profile/intern.h"

namespace pmp {

std::vector<Id> Catalog::locations_of(Id stack) const {
  std::vector<Id> path;
  for (; stack != 0; stack = nodes[stack].parent) path.push_back(nodes[stack].location);
  std::reverse(path.begin(), path.end());
  return path;
}

std::string Catalog::module_name(Id module) const { return std::string(base_name(modules[module].path)); }

const Catalog::Instruction* Catalog::Listing::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(instructions, address, {}, &Instruction::address);
  return after != instructions.begin() && address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

const Catalog::Listing* Catalog::listing_of(const Location& location) const {
  const auto found = std::ranges::find_if(listings, [&](const Listing& listing) {
    return listing.module == location.module && listing.at(location.address) != nullptr;
  });
  return found == listings.end() ? nullptr : &*found;
}

Id CatalogBuilder::file(std::string_view path) {
  return intern(files_, std::string(path), catalog_.files, printable(path));
}

Id CatalogBuilder::module(const Catalog::Module& module) {
  return intern(modules_, std::pair(module.path, module.build_id), catalog_.modules,
                {printable(module.path), module.build_id, module.executable});
}

Id CatalogBuilder::function(Catalog::Function function) {
  function.name = printable(function.name);
  function.symbol = printable(function.symbol);
  auto key = std::tuple(function.module, function.file, function.name);
  return intern(functions_, std::move(key), catalog_.functions, std::move(function));
}

Id CatalogBuilder::location(Catalog::Location location) {
  // Imports have no addresses, so only their frames tell them apart.
  location.call = printable(location.call);
  auto key = std::tuple(location.module, location.address, location.scanned, location.frames, location.call,
                        location.starts_handler);
  return intern(locations_, std::move(key), catalog_.locations, std::move(location));
}

Id CatalogBuilder::node(Id parent, Id location) {
  return intern(nodes_, uint64_t{parent} << 32 | location, catalog_.nodes, {parent, location});
}

Id CatalogBuilder::thread(int pid, int tid, std::string_view name) {
  return intern(threads_, std::tuple(pid, tid, std::string(name)), catalog_.threads, {pid, tid, printable(name)});
}

Id CatalogBuilder::lock(Catalog::Lock lock) {
  lock.name = printable(lock.name);
  auto key = std::tuple(lock.pid, lock.address, lock.name);
  return intern(locks_, std::move(key), catalog_.locks, std::move(lock));
}

void CatalogBuilder::listing(Catalog::Listing listing) {
  if (catalog_.listings.size() == kMostListings) return;
  for (Catalog::Instruction& instruction : listing.instructions) instruction.text = printable(instruction.text);
  auto key = std::tuple(listing.module, listing.instructions.front().address, listing.instructions.back().address);
  intern(listings_, std::move(key), catalog_.listings, std::move(listing));
}

void CatalogBuilder::copy_listings(const Catalog& from) {
  for (Catalog::Listing copy : from.listings) {
    copy.module = module(from.modules[copy.module]);
    for (Catalog::Instruction& instruction : copy.instructions) instruction.file = file(from.files[instruction.file]);
    listing(std::move(copy));
  }
}

Id CatalogBuilder::copy_location(const Catalog& from, Id location) {
  Catalog::Location copy = from.locations[location];
  copy.module = module(from.modules[copy.module]);
  for (Catalog::Frame& frame : copy.frames) {
    Catalog::Function described = from.functions[frame.function];
    described.module = module(from.modules[described.module]);
    described.file = file(from.files[described.file]);
    frame = {function(std::move(described)), file(from.files[frame.file]), frame.line};
  }
  return this->location(std::move(copy));
}

}  // namespace pmp
