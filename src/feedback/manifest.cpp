#include "feedback/manifest.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

using ManifestJson = nlohmann::ordered_json;

constexpr int kManifestVersion = 1;
constexpr int kDeepestManifest = 8;

std::string text_in(const ManifestJson& object, const char* key) {
  return printable(object.at(key).get_ref<const std::string&>());
}

uint32_t count_in(const ManifestJson& object, const char* key) {
  const ManifestJson& value = object.at(key);
  if (!value.is_number_unsigned() || value.get<uint64_t>() > UINT32_MAX) fail<FormatError>("'{}' is no count", key);
  return value.get<uint32_t>();
}

const ManifestJson::array_t& list_in(const ManifestJson& object, const char* key) {
  return object.at(key).get_ref<const ManifestJson::array_t&>();
}

ProfiledFunction function_in(const ManifestJson& json) {
  const ManifestJson& print = json.at("fingerprint");
  ProfiledFunction function{text_in(json, "name"),
                            text_in(json, "symbol"),
                            text_in(json, "module"),
                            text_in(json, "file"),
                            count_in(json, "line"),
                            count_in(json, "samples"),
                            {count_in(print, "lines"), text_in(print, "source"), {}}};
  const std::string places = text_in(print, "places");
  for (const std::string_view place : split(places, ' ')) {
    const auto offset = parse_integer<uint32_t>(cut(place, ':').first);
    const auto column = parse_integer<uint32_t>(cut(place, ':').second);
    if (!offset || !column) fail<FormatError>("'{}' is no line and column", abbreviate(place, 20));
    function.fingerprint.places.emplace(*offset, *column);
  }
  return function;
}

}  // namespace

Manifest Manifest::parse(ByteView text) try {
  const auto shallow = [](int depth, ManifestJson::parse_event_t /*event*/, const ManifestJson& /*value*/) {
    if (depth > kDeepestManifest) fail<FormatError>("it is nested too deeply");
    return true;
  };
  const ManifestJson json = ManifestJson::parse(text, shallow);
  if (count_in(json, "manifest_version") != kManifestVersion) fail<FormatError>("it is from a newer pmp");
  Manifest manifest{text_in(json, "format"), text_in(json, "sha256"), text_in(json, "arch")};
  const std::string note = json.at("note").get<std::string>();
  for (const std::string_view line : split(note, '\n')) manifest.notes.push_back(printable(line));
  for (const ManifestJson& module : list_in(json, "modules"))
    manifest.modules.push_back({text_in(module, "name"), text_in(module, "build_id")});
  manifest.samples = count_in(json, "samples");
  for (const ManifestJson& function : list_in(json, "functions")) manifest.functions.push_back(function_in(function));
  if (manifest.modules.empty() || manifest.functions.empty()) fail<FormatError>("it lists no functions");
  return manifest;
} catch (const ManifestJson::exception& error) {
  throw FormatError(abbreviate(printable(trim(cut(error.what(), ']').second)), 100));
}

Bytes Manifest::text() const {
  ManifestJson json{{"manifest_version", kManifestVersion},
                    {"format", format},
                    {"sha256", sha256},
                    {"arch", arch},
                    {"build_id", modules[0].build_id},
                    {"note", join(notes, "\n")},
                    {"samples", samples},
                    {"recorded_samples", recorded_samples},
                    {"from_s", from_seconds},
                    {"to_s", to_seconds},
                    {"warnings", warnings}};
  for (const Module& module : modules)
    json["modules"].push_back({{"name", module.name}, {"build_id", module.build_id}});
  for (const ProfiledFunction& function : functions) {
    const Fingerprint& print = function.fingerprint;
    std::vector<std::string> places;
    places.reserve(print.places.size());
    for (const auto& [offset, column] : print.places) places.push_back(fmt::format("{}:{}", offset, column));
    json["functions"].push_back(
        {{"name", function.name},
         {"symbol", function.symbol},
         {"module", function.module},
         {"file", function.file},
         {"line", function.line},
         {"samples", function.samples},
         {"fingerprint", {{"lines", print.lines}, {"source", print.source}, {"places", join(places, " ")}}}});
  }
  return json.dump(2, ' ', false, ManifestJson::error_handler_t::replace) + "\n";
}

}  // namespace pmp
