#include "report/formats/formats.h"

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

std::string list_of(std::string_view Format::*field) {
  std::vector<std::string> items;
  for (const Format& format : formats::kAll) {
    if (!(format.*field).empty()) items.emplace_back(format.*field);
  }
  return join(items, ", ");
}

}  // namespace

const Format& format_named(std::string_view name) {
  for (const Format& format : formats::kAll) {
    if (format.name == name) return format;
  }
  fail<UsageError>("-f: there is no format '{}'; choose from {}", name, list_of(&Format::name));
}

const Format& format_for_path(std::string_view path) {
  const Format* best = nullptr;
  for (const Format& format : formats::kAll) {
    if (path.ends_with(format.ending) && format.ending.size() > (best == nullptr ? 0 : best->ending.size()))
      best = &format;
  }
  if (best == nullptr)
    fail<UsageError>("-o: the ending of '{}' names no format; use {}, or give -f", path, list_of(&Format::ending));
  return *best;
}

}  // namespace pmp
