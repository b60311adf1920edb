#include "sampler/namer.h"

#include "base/error.h"
#include "image/file_cache.h"

namespace pmp {

Id Namer::name(ModuleRules& rules, Catalog::Location location) {
  Symbolizer& symbolizer = symbolizer_of(rules);
  location.frames.clear();
  for (SourceFrame& frame : symbolizer.frames_at({location.address})) {
    const Id function = builder_.function({std::move(frame.name), std::move(frame.symbol), location.module,
                                           builder_.file(frame.declared_file), frame.declared_line, frame.named});
    location.frames.push_back({function, builder_.file(frame.file), frame.line});
  }
  return builder_.location(std::move(location));
}

const PerfMap& Namer::perf_map_of(const MemoryMap& map) {
  PerfMap& names = perf_maps_[map.pid];
  if (map.bare_metal || !current_perf_maps_.insert(map.pid).second) return names;
  if (!map.perf_map.empty()) {
    names.read_more(Fd::open(map.perf_map), names.consumed());
  } else if (fetch_) {
    names.read_more(fetch_({{fmt::format("/tmp/perf-{}.map", map.pid)}, "", names.consumed()}), 0);
  }
  return names;
}

Id Namer::name_generated(const Site& site, bool scanned, const MemoryMap& map) {
  const Address address = site.code.pointer - (site.code.in_call ? 1 : 0);
  const Mapping* mapping = map.find(address);
  const Id module = builder_.module({site.executable ? "[generated code]" : "[unknown]"});
  std::string name = site.executable ? perf_map_of(map).name_at(address) : "";
  const bool named = !name.empty();
  if (!named && mapping != nullptr && mapping->path.starts_with('[')) name = mapping->path;
  if (name.empty())
    name = site.executable && mapping != nullptr ? fmt::format("[generated code at {:#x}]", mapping->range.start)
                                                 : "[unknown]";
  return builder_.location(
      {module, address, scanned, false, {{builder_.function({name, "", module, 0, 0, named}), 0, 0}}});
}

Id Namer::location_of(Site& site, bool scanned, const MemoryMap& map) {
  std::optional<uint32_t>& known = site.label[scanned ? 1 : 0];
  if (known) return *known;
  if (site.module == nullptr) return *(known = name_generated(site, scanned, map));
  ModuleRules& rules = *site.module;
  const Module& module = rules.module();
  const Id id = builder_.module({module.path(), module.head().build_id, module.is_executable()});
  const bool at_syscall = !site.code.in_call && rules.is_at_syscall(site.code.pointer);
  known = name(rules, {id, site.code.lookup(rules.code().arch()).value, scanned, at_syscall});
  lister_.note(*known, rules, site.code);
  return *known;
}

Id Namer::in_call(Id location, const std::string& call) {
  const auto [entry, fresh] = in_calls_.try_emplace({location, call});
  if (!fresh) return entry->second;
  Catalog::Location marked = builder_.catalog().locations[location];
  marked.call = call;
  return entry->second = builder_.location(std::move(marked));
}

Id Namer::as_handler(Id location) {
  Catalog::Location marked = builder_.catalog().locations[location];
  marked.starts_handler = true;
  return builder_.location(std::move(marked));
}

void Namer::list_code() {
  lister_.list([this](ModuleRules& rules) -> Symbolizer& { return symbolizer_of(rules); });
}

std::optional<Id> Namer::idle_location(Site& leaf) {
  if (leaf.module == nullptr || !leaf.module->module().is_firmware()) return std::nullopt;
  if (!leaf.asleep) leaf.asleep = leaf.module->is_asleep_at(leaf.code.pointer);
  if (!*leaf.asleep) return std::nullopt;
  const Id module = builder_.module({"[idle]"});
  // It counts as being at a system call, since a core that is always found there is waiting and not stuck.
  return builder_.location({module, 0, false, true, {{builder_.function({"[idle]", "", module, 0, 0, true}), 0, 0}}});
}

Id Namer::inferred_location(const std::string& name) {
  const Id module = builder_.module({std::string(kInferredModule)});
  // It counts as being at a system call, since a thread that is always found there is not stuck.
  return builder_.location({module, 0, false, true, {{builder_.function({name, "", module, 0, 0, true}), 0, 0}}});
}

void Namer::report_files(Facts& facts) const {
  for (const auto& [rules, symbolizer] : symbolizers_) {
    const Module& module = rules->module();
    const auto has = [&](std::string_view section) {
      return (module.binary() != nullptr && module.binary()->has_section(section)) ||
             (module.debug() != nullptr && module.debug()->has_section(section));
    };
    if (!has(".symtab") && !has(".gnu_debugdata") && !has(".gopclntab") && module.path() != "[vdso]") {
      facts.include(fact::kWithoutSymbols, base_name(module.path()));
    }
    // Where tables are not the rule, the sections are there all the same, and next to empty.
    const bool tables_are_usual = rules->code().arch().eh_frame_is_usual;
    if (!has(".debug_frame") && !has(".gopclntab") && !(tables_are_usual && has(".eh_frame"))) {
      facts.include(fact::kWithoutTables, base_name(module.path()));
    }
    if (!symbolizer.damaged()) continue;
    const ElfFile* binary = rules->module().binary();
    facts.include(fact::kDamaged, (binary != nullptr && binary->damaged() ? binary : rules->module().debug())->path());
  }
}

void note_mismatch(Facts& facts, const std::string& file, const std::string& module) {
  facts.include(fact::kMismatched, {Remark::other_build, {file, std::string(base_name(module))}});
}

void name_again(Profile& profile, const SearchPaths& paths) {
  paths.check();
  const Arch* arch = arch_named(profile.facts.text(fact::kArch));
  if (arch == nullptr)
    fail("{} does not say which CPU it is from, so it can't be named again; leave out --exe and the like",
         profile.source);
  const Catalog& old = profile.catalog;
  const ModuleFinder finder(
      paths,
      [](const CodeFile& file, const std::string& build_id) {
        // The stripped binary may still be where it ran, or in the cache. It has the link to its debug file.
        Fd here = Fd::open(file.path);
        const bool same =
            !build_id.empty() && ElfHead::parse(here.read_at(0, CodeFile::kHeadSize)).build_id == build_id;
        return same ? std::move(here) : find_cached_file(build_id, std::nullopt);
      },
      [&](const std::string& file, const std::string& module) { note_mismatch(profile.facts, file, module); });
  std::vector<std::unique_ptr<Module>> modules;
  std::vector<std::unique_ptr<ModuleRules>> rules(old.modules.size());
  for (size_t i = 0; i < old.modules.size(); ++i) {
    CodeFile file;
    file.path = old.modules[i].path;
    file.executable = old.modules[i].executable;
    if (!file.path.starts_with('/')) continue;
    Module& module = *modules.emplace_back(finder.find(file, {arch, 0, {}, old.modules[i].build_id}));
    if (module.debug() != nullptr) rules[i] = std::make_unique<ModuleRules>(module, *arch);
  }

  CatalogBuilder builder;
  Namer namer(builder);
  std::vector<Id> renamed;
  for (Id id = 0; id < old.locations.size(); ++id) {
    Catalog::Location location = old.locations[id];
    const bool had_name = old.functions[location.frames.back().function].named;
    const bool had_line = location.frames[0].line != 0;
    renamed.push_back(builder.copy_location(old, id));
    if (!rules[location.module] || had_line) continue;
    ModuleRules& module = *rules[location.module];
    location.module = builder.module(old.modules[location.module]);
    const Id candidate = namer.name(module, std::move(location));
    // Worse files never take a name away.
    const Catalog& fresh = builder.catalog();
    const Catalog::Location& found = fresh.locations[candidate];
    if (fresh.functions[found.frames.back().function].named && (!had_name || found.frames[0].line != 0))
      renamed.back() = candidate;
  }
  namer.report_files(profile.facts);
  builder.copy_listings(old);
  Catalog catalog = builder.catalog();
  catalog.locks = old.locks;
  catalog.threads = old.threads;
  catalog.nodes = old.nodes;
  for (size_t i = 1; i < catalog.nodes.size(); ++i) catalog.nodes[i].location = renamed[catalog.nodes[i].location];
  profile.catalog = std::move(catalog);
}

}  // namespace pmp
