// The format has no specification but its reader, GCC's auto-profile.cc.

#include <vector>

#include "feedback/sample_profile.h"

namespace pmp {
namespace {

class AfdoWriter {
 public:
  Bytes write(const SampleProfile& profile) {
    constexpr uint32_t kMagic = 0x67636461;
    constexpr uint32_t kVersion = 2;
    constexpr uint32_t kNames = 0xaa000000;
    constexpr uint32_t kFunctions = 0xac000000;
    constexpr uint32_t kModules = 0xae000000;
    for (const auto& [symbol, function] : profile) {
      put_number(functions_, function.entries, 8);
      put_instance(symbol, function);
    }
    Bytes names;
    for (const std::string& name : names_) {
      put_number(names, name.size() + 1, 4);
      names.append(name).push_back('\0');
    }
    Bytes out;
    for (const uint32_t word : {kMagic, kVersion, 0U}) put_number(out, word, 4);
    const auto section = [&](uint32_t tag, size_t items, const Bytes& content) {
      for (const size_t word : {size_t{tag}, content.size() + 4, items}) put_number(out, word, 4);
      out += content;
    };
    section(kNames, names_.size(), names);
    section(kFunctions, profile.size(), functions_);
    section(kModules, 0, "");
    return out;
  }

 private:
  static uint32_t key_of(LinePlace place) { return uint32_t{place.offset} << 16U | place.discriminator; }

  size_t index_of(const std::string& name) {
    const auto [entry, fresh] = indexes_.try_emplace(name, names_.size());
    if (fresh) names_.push_back(name);
    return entry->second;
  }

  void put_instance(const std::string& symbol, const InstanceCounts& instance) {
    constexpr uint32_t kIndirectCallHistogram = 7;
    for (const size_t word : {index_of(symbol), instance.lines.size(), instance.inlined.size()})
      put_number(functions_, word, 4);
    for (const auto& [place, line] : instance.lines) {
      put_number(functions_, key_of(place), 4);
      put_number(functions_, line.callees.size(), 4);
      put_number(functions_, line.count, 8);
      for (const auto& [callee, count] : line.callees) {
        put_number(functions_, kIndirectCallHistogram, 4);
        put_number(functions_, index_of(callee), 8);
        put_number(functions_, count, 8);
      }
    }
    for (const auto& [call, copy] : instance.inlined) {
      put_number(functions_, key_of(call.first), 4);
      put_instance(call.second, copy);
    }
  }

  std::vector<std::string> names_{""};  ///< GCC takes index 0 for "none".
  std::map<std::string, size_t> indexes_;
  Bytes functions_;
};

}  // namespace

Bytes write_afdo(const SampleProfile& profile) { return AfdoWriter().write(profile); }

}  // namespace pmp
