#include "unwind/address_space.h"

namespace pmp {

const std::vector<Rule>& Site::other_rules() {
  if (!derived_rules) derived_rules = module == nullptr ? std::vector<Rule>() : module->derived_rules(code);
  return *derived_rules;
}

ModuleRules* ModuleCache::get(const std::shared_ptr<const CodeFile>& file, const Arch& arch,
                              uint64_t start_in_archive) {
  if (!file->head.empty() && !file->head.starts_with("\177ELF")) return nullptr;
  Entry& entry = by_identity_[{file->path, file->head}];
  if (!entry.module) {
    entry.module = finder_.find(*file, ElfHead::parse(file->head), start_in_archive);
    entry.rules = std::make_unique<ModuleRules>(*entry.module, arch);
  }
  return entry.rules.get();
}

AddressSpace::AddressSpace(const Arch& arch, ModuleCache& modules, std::shared_ptr<const MemoryMap> map)
    : arch_(arch), modules_(modules), map_(std::move(map)), pointer_mask_(arch.word_mask()) {
  if (arch.signs_return_addresses && !map_->mappings.empty() && !map_->bare_metal) {
    pointer_mask_ = ~uint64_t{0} >> std::countl_zero((map_->mappings.back().range.end - 1) | 1);
  }
}

bool AddressSpace::adopt(const std::shared_ptr<const MemoryMap>& map) {
  if (map == map_) return true;
  if (!map->same_code(*map_)) return false;
  map_ = map;
  return true;
}

Site& AddressSpace::find_site(uint64_t key, Address pointer, bool in_call) {
  if (const auto known = sites_.find(key); known != sites_.end()) return known->second;
  const Mapping* mapping = map_->find(pointer);
  const bool executable = mapping != nullptr && mapping->executable;
  if (!executable && in_call) return nowhere_;

  Site& site = sites_[key];
  site.executable = executable;
  site.code = {pointer, in_call};
  site.module =
      executable && mapping->file ? modules_.get(mapping->file, arch_, map_->start_in_archive(*mapping)) : nullptr;
  site.plausible = executable;
  if (executable && !in_call && !arch_.kernel_helpers.empty() && mapping->path == arch_.kernel_helpers)
    site.table_rule = {
        .source = Rule::Source::cfi, .cfa = Place::value(arch_.sp), .return_address = Place::value(arch_.link)};
  if (site.module == nullptr) return site;

  site.code.pointer -= site.module->module().bias(*mapping);
  site.starts_function = map_->bare_metal && site.module->starts_function(site.code.pointer);
  if (site.module->module().binary() != nullptr && in_call && !site.module->code().call_before(site.code.pointer)) {
    site.table_rule = site.module->made_up_return_rule(site.code.pointer);
    site.plausible = site.table_rule.has_value();
    site.code.in_call = false;
    return site;
  }
  site.table_rule = site.module->table_rule(site.code);
  return site;
}

}  // namespace pmp
