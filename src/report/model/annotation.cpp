#include "report/model/annotation.h"

#include <algorithm>

namespace pmp {

std::vector<Annotation> annotate(const Summary& summary, const std::function<bool(Id location)>& wanted) {
  const Catalog& catalog = summary.profile.catalog;
  if (catalog.listings.empty()) return {};
  std::vector<const Catalog::Listing*> listing_of(catalog.locations.size());
  std::map<const Catalog::Listing*, Annotation> by_listing;
  for (Id id = 0; id < listing_of.size(); ++id) {
    const Catalog::Location& location = catalog.locations[id];
    listing_of[id] = wanted(id) ? catalog.listing_of(location) : nullptr;
    if (listing_of[id] == nullptr) continue;
    std::vector<Id>& functions = by_listing[listing_of[id]].functions;
    for (auto frame = location.frames.rbegin(); frame != location.frames.rend(); ++frame) {
      if (std::ranges::count(functions, frame->function) == 0) functions.push_back(frame->function);
    }
  }
  for (Id index = 0; index < summary.stacks.size(); ++index) {
    const StackTotal& stack = summary.stacks[index];
    for (Id node = stack.stack; node != 0; node = catalog.nodes[node].parent) {
      const Id location = catalog.nodes[node].location;
      const Catalog::Listing* listing = listing_of[location];
      if (listing == nullptr) continue;
      Annotation& annotation = by_listing[listing];
      Annotation::Stacks& stacks = annotation.sampled[listing->at(catalog.locations[location].address)];
      if (node == stack.stack) stacks.self.push_back(index);
      // In recursion a call is on a stack several times.
      if (!stacks.total.empty() && stacks.total.back() == index) continue;
      stacks.total.push_back(index);
      annotation.listing = listing;
      annotation.weight += stack.weight;
    }
  }
  std::vector<Annotation> all;
  for (auto& [listing, annotation] : by_listing) {
    if (annotation.listing != nullptr) all.push_back(std::move(annotation));
  }
  std::ranges::stable_sort(all, std::greater(), &Annotation::weight);
  return all;
}

}  // namespace pmp
