#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "profile/gzip.h"
#include "profile/pprof_fields.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

using protozero::pbf_writer;

class PprofWriter {
 public:
  explicit PprofWriter(Report& report)
      : report_(report), summary_(report.summary), profile_(summary_.profile), catalog_(profile_.catalog) {}

  Bytes run() {
    text("");
    write_types();
    lay_out_modules();
    for (const StackTotal& stack : summary_.stacks) write_sample(stack);
    if (profile_.is_timed()) out_.add_int64(pprof::profile::kDuration, summary_.duration);
    if (const uint64_t start = profile_.facts.count(fact::kStartedAt); start > 0)
      out_.add_uint64(pprof::profile::kTime, start * kSecond);
    out_.add_uint64(pprof::profile::kComment, text(headline(summary_)));
    for (const Warning& warning : report_.warnings) out_.add_uint64(pprof::profile::kComment, text(warning.message));
    for (const std::string* entry : strings_) out_.add_string(pprof::profile::kString, *entry);
    return gzip(bytes_);
  }

 private:
  struct Mapping {
    uint64_t id = 0;
    uint64_t size = 0;
    uint64_t start = 0;
  };

  uint64_t text(const std::string& value) {
    const auto [entry, fresh] = string_index_.try_emplace(value, strings_.size());
    if (fresh) strings_.push_back(&entry->first);
    return entry->second;
  }

  /// A message of plain numbers.
  static void put(pbf_writer& parent, uint32_t field, std::initializer_list<std::pair<uint32_t, uint64_t>> numbers) {
    pbf_writer message(parent, field);
    for (const auto& [number_field, value] : numbers) message.add_uint64(number_field, value);
  }

  void write_types() {
    const auto type = [this](uint32_t field, const std::string& name, const std::string& unit) {
      put(out_, field, {{pprof::value_type::kType, text(name)}, {pprof::value_type::kUnit, text(unit)}});
    };
    const Facts& facts = profile_.facts;
    const std::string mode = facts.has(fact::kMode) ? facts.name(fact::kMode) : "time";
    if (!profile_.has_weights()) type(pprof::profile::kSampleType, "samples", "count");
    if (profile_.is_timed()) {
      type(pprof::profile::kSampleType, mode, "nanoseconds");
    } else if (profile_.has_weights()) {
      // Values are integers, so fractions are scaled up.
      const auto is_whole = [this](const StackTotal& stack) {
        return std::abs(stack.weight / profile_.unit_weight() - static_cast<double>(stack.count)) <
               1e-6 * static_cast<double>(stack.count);
      };
      whole_weights_ = std::all_of(summary_.stacks.begin(), summary_.stacks.end(), is_whole);
      type(pprof::profile::kSampleType, "weight",
           whole_weights_ && facts.has(fact::kWeightUnit) ? facts.text(fact::kWeightUnit) : "count");
    }
    if (!profile_.is_ordered()) return;
    type(pprof::profile::kPeriodType, mode, "nanoseconds");
    out_.add_int64(pprof::profile::kPeriod, std::llround(ratio(summary_.duration, summary_.ticks)));
  }

  /// A recording has addresses in files and not in memory, so the modules are laid end to end, the program first.
  void lay_out_modules() {
    constexpr uint64_t kPage = 4096;
    mappings_.resize(catalog_.modules.size());
    for (const Catalog::Location& location : catalog_.locations)
      mappings_[location.module].size = std::max(mappings_[location.module].size, (location.address | (kPage - 1)) + 1);
    uint64_t id = 0;
    uint64_t start = 0;
    for (const bool executable : {true, false}) {
      for (size_t i = 0; i < mappings_.size(); ++i) {
        const Catalog::Module& module = catalog_.modules[i];
        if (module.executable != executable) continue;
        Mapping& mapping = mappings_[i];
        mapping.id = ++id;
        mapping.start = std::exchange(start, start + mapping.size + kPage);
        // With these flags, pprof keeps our names and does not look for the binary.
        put(out_, pprof::profile::kMapping,
            {{pprof::mapping::kId, id},
             {pprof::mapping::kStart, mapping.start},
             {pprof::mapping::kLimit, mapping.start + mapping.size},
             {pprof::mapping::kFile, text(module.path)},
             {pprof::mapping::kBuildId, text(module.build_id)},
             {pprof::mapping::kHasFunctions, 1},
             {pprof::mapping::kHasFiles, 1},
             {pprof::mapping::kHasLines, 1},
             {pprof::mapping::kHasInlineFrames, 1}});
      }
    }
  }

  uint64_t function_id(const std::string& name, const std::string& symbol, const std::string& file, uint32_t line) {
    // pprof demangles again, and cuts brackets out, where name and symbol are equal.
    const auto key = std::tuple(text(name), text(symbol == name ? "" : symbol), text(file), line);
    const auto [entry, fresh] = functions_.try_emplace(key, functions_.size() + 1);
    if (fresh) {
      put(out_, pprof::profile::kFunction,
          {{pprof::function::kId, entry->second},
           {pprof::function::kName, std::get<0>(key)},
           {pprof::function::kSymbol, std::get<1>(key)},
           {pprof::function::kFile, std::get<2>(key)},
           {pprof::function::kLine, line}});
    }
    return entry->second;
  }

  /// `lines` are function ids and line numbers, innermost first.
  uint64_t write_location(const Catalog::Location* place, const std::vector<std::pair<uint64_t, uint32_t>>& lines) {
    pbf_writer message(out_, pprof::profile::kLocation);
    message.add_uint64(pprof::location::kId, ++location_count_);
    if (place != nullptr) {
      message.add_uint64(pprof::location::kMapping, mappings_[place->module].id);
      message.add_uint64(pprof::location::kAddress, mappings_[place->module].start + place->address);
    }
    for (const auto& [function, line] : lines)
      put(message, pprof::location::kLine, {{pprof::line::kFunction, function}, {pprof::line::kNumber, line}});
    return location_count_;
  }

  uint64_t location_id(Id location, const std::vector<Step>& steps, bool only_own) {
    const auto [entry, fresh] = locations_.try_emplace({location, only_own});
    if (!fresh) return entry->second;
    const bool by_function = summary_.view.options().by == ViewOptions::By::function;
    std::vector<std::pair<uint64_t, uint32_t>> lines;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      if (only_own && !step->own) continue;
      const Label& label = summary_.view.labels()[step->label];
      const std::string symbol = by_function ? catalog_.functions[step->frame.function].symbol : "";
      const std::string& file = by_function && step->frame.file != 0 ? catalog_.files[step->frame.file] : label.file;
      lines.emplace_back(function_id(label.name, symbol, file, label.line), step->frame.line);
    }
    return entry->second = write_location(&catalog_.locations[location], lines);
  }

  uint64_t marker_id(std::string_view name) {
    const auto [entry, fresh] = markers_.try_emplace(name);
    if (fresh) entry->second = write_location(nullptr, {{function_id(std::string(name), "", "", 0), 0}});
    return entry->second;
  }

  void write_sample(const StackTotal& stack) {
    const bool only_own = summary_.view.options().own && summary_.view.own_end(stack.stack).function;
    std::vector<uint64_t> path;
    for (Id node = stack.stack; node != 0; node = catalog_.nodes[node].parent) {
      const Id location = catalog_.nodes[node].location;
      const std::vector<Step>& steps = summary_.view.steps_at(location);
      if (only_own ? std::ranges::any_of(steps, &Step::own) : !steps.empty())
        path.push_back(location_id(location, steps, only_own));
    }
    if (path.empty()) path.push_back(marker_id(View::kNothingIncluded));
    if (stack.end != StackEnd::complete) path.push_back(marker_id(kTruncatedRoot));
    std::vector<uint64_t> values;
    if (!profile_.has_weights() || whole_weights_) values.push_back(stack.count);
    if (profile_.is_timed()) values.push_back(std::llround(stack.weight));
    if (values.empty()) values.push_back(std::llround(stack.weight / summary_.weight * 1e9));

    pbf_writer message(out_, pprof::profile::kSample);
    message.add_packed_uint64(pprof::sample::kLocation, path.begin(), path.end());
    message.add_packed_uint64(pprof::sample::kValue, values.begin(), values.end());
    const auto label = [&](const std::string& key, uint32_t field, uint64_t value) {
      if (value != 0) put(message, pprof::sample::kLabel, {{pprof::label::kKey, text(key)}, {field, value}});
    };
    const Catalog::Thread& thread = catalog_.threads[stack.thread];
    label("thread", pprof::label::kText, text(thread.name));
    label("tid", pprof::label::kNumber, static_cast<uint64_t>(thread.tid));
    if (profile_.knows_blocked()) label("state", pprof::label::kText, text(stack.running ? "running" : "blocked"));
  }

  const Report& report_;
  Summary& summary_;
  const Profile& profile_;
  const Catalog& catalog_;
  Bytes bytes_;
  pbf_writer out_{bytes_};
  bool whole_weights_ = false;
  std::unordered_map<std::string, uint64_t> string_index_;
  std::vector<const std::string*> strings_;
  std::vector<Mapping> mappings_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t, uint32_t>, uint64_t> functions_;
  std::map<std::pair<Id, bool>, uint64_t> locations_;
  std::map<std::string_view, uint64_t> markers_;
  uint64_t location_count_ = 0;
};

}  // namespace

Bytes write_pprof(Report& report, const Style& /*style*/) { return PprofWriter(report).run(); }

}  // namespace pmp
