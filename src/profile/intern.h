#pragma once

#include <utility>
#include <vector>

#include "profile/catalog.h"

namespace pmp {

/// The number that `index` has for `key`. If it has none yet, `item` is added to `items`, and its place is the number.
template <typename Index, typename Item>
Id intern(Index& index, typename Index::key_type key, std::vector<Item>& items, Item item) {
  const auto [entry, fresh] = index.try_emplace(std::move(key), static_cast<Id>(items.size()));
  if (fresh) items.push_back(std::move(item));
  return entry->second;
}

}  // namespace pmp
