#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "profile/import/readers.h"
#include "profile/pprof_fields.h"

namespace pmp {
namespace {

using protozero::pbf_wire_type;

/// About what an entry of one of the reader's own tables takes.
constexpr uint64_t kIndexCost = 64;
constexpr size_t kLongestTypeName = 40;
constexpr size_t kLongestProgramName = 255;
/// Some four months.
constexpr Nanos kLongestImportedRun = 10'000'000 * kSecond;

ByteView bytes_of(protozero::pbf_reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

template <typename Visit>
void for_each_bytes(ByteView message, uint32_t field, const Visit& visit) {
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(field, pbf_wire_type::length_delimited);)
    visit(bytes_of(reader));
}

/// A repeated number may be packed or not.
template <typename Visit>
void for_each_number(ByteView message, uint32_t field, const Visit& visit) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next(field);) {
    if (reader.wire_type() == pbf_wire_type::varint) {
      visit(reader.get_uint64());
    } else if (reader.wire_type() == pbf_wire_type::length_delimited) {
      for (ByteCursor packed(bytes_of(reader)); !packed.done();) visit(packed.varint());
    } else {
      reader.skip();
    }
  }
}

/// A message's plain numbers by field. Those that it lacks are 0.
using Numbers = std::array<uint64_t, 16>;

Numbers numbers_of(ByteView message) {
  Numbers numbers{};
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    if (reader.wire_type() == pbf_wire_type::varint && reader.tag() < numbers.size()) {
      numbers[reader.tag()] = reader.get_uint64();
    } else {
      reader.skip();
    }
  }
  return numbers;
}

double nanoseconds_in(std::string_view unit) {
  double size = 1;
  for (const std::string_view name : {"nanoseconds", "microseconds", "milliseconds", "seconds"}) {
    if (unit == name) return size;
    size *= 1000;
  }
  return 0;
}

class PprofReader {
 public:
  PprofReader(ByteView bytes, Import& import) : bytes_(bytes), import_(import) {}

  void run() {
    import_.facts.include(fact::kImported, "pprof");
    each(pprof::profile::kString, [this](ByteView text) { strings_.push_back(text); });
    choose_values();
    each(pprof::profile::kMapping, [this](ByteView message) { add_mapping(numbers_of(message)); });
    each(pprof::profile::kFunction,
         [this](ByteView message) { functions_[numbers_of(message)[pprof::function::kId]] = message; });
    each(pprof::profile::kLocation, [this](ByteView message) { add_location(message); });
    for_each_bytes(bytes_, pprof::profile::kSample, [this](ByteView message) { add_sample(message); });
  }

 private:
  struct Mapping {
    Id module = 0;
    uint64_t bias = 0;
  };

  template <typename Visit>
  void each(uint32_t field, const Visit& visit) {
    for_each_bytes(bytes_, field, [&](ByteView message) {
      import_.spend(kIndexCost);
      visit(message);
    });
  }

  std::string_view text(uint64_t index) const {
    if (index >= strings_.size()) fail<FormatError>("it refers to a name that it does not have; export it again");
    return strings_[index];
  }
  /// For a text that will be copied. Many entries may refer to the same long one.
  std::string copy(uint64_t index) {
    import_.spend(text(index).size());
    return std::string(text(index));
  }

  template <typename Table>
  static const auto& look_up(const Table& table, uint64_t id, std::string_view kind) {
    const auto found = table.find(id);
    if (found == table.end())
      fail<FormatError>("it refers to {} {}, which it does not have; export it again", kind, id);
    return found->second;
  }

  /// As pprof does, take the default type or else the last. Beside it, "samples" says how many there were.
  void choose_values() {
    const Numbers header = numbers_of(bytes_);
    std::vector<std::pair<std::string_view, std::string_view>> types;
    each(pprof::profile::kSampleType, [&](ByteView message) {
      const Numbers type = numbers_of(message);
      types.emplace_back(text(type[pprof::value_type::kType]), text(type[pprof::value_type::kUnit]));
    });
    const auto find = [&](std::string_view name) {
      return static_cast<size_t>(
          std::find_if(types.begin(), types.end(), [&](const auto& type) { return type.first == name; }) -
          types.begin());
    };
    value_count_ = types.size();
    chosen_ = std::min(find(text(header[pprof::profile::kDefaultSampleType])), types.size() - 1);
    const auto [type, unit] = types[chosen_];
    nanoseconds_ = nanoseconds_in(unit);
    counted_ = find("samples") < types.size() && (nanoseconds_ > 0 || type == "samples") ? find("samples") : chosen_;
    Facts& facts = import_.facts;
    if (types[counted_].first != "samples") {
      facts.set(fact::kWeights, fmt::format("the file measures {} ({})", printable(type.substr(0, kLongestTypeName)),
                                            printable(unit.substr(0, kLongestTypeName))));
      facts.set(fact::kWeightUnit, printable(unit.substr(0, kLongestTypeName)));
    }
    if (type == "cpu" || type == "wall") facts.set(fact::kMode, type == "cpu" ? Mode::cpu : Mode::wall);
    if (const auto duration = static_cast<int64_t>(header[pprof::profile::kDuration]); duration > 0)
      facts.set(fact::kDuration, std::min(duration, kLongestImportedRun));
  }

  void add_mapping(const Numbers& mapping) {
    const std::string path = copy(mapping[pprof::mapping::kFile]);
    if (mappings_.empty() && !path.empty())
      import_.facts.set(fact::kProgram, printable(base_name(path).substr(0, kLongestProgramName)));
    const Id module = import_.module(path, copy(mapping[pprof::mapping::kBuildId]), mappings_.empty());
    mappings_[mapping[pprof::mapping::kId]] = {module,
                                               mapping[pprof::mapping::kStart] - mapping[pprof::mapping::kOffset]};
  }

  Id function_of(uint64_t id, Id module) {
    const auto [entry, fresh] = known_functions_.try_emplace({id, module});
    if (!fresh) return entry->second;
    const ByteView message = look_up(functions_, id, "function");
    import_.spend(kIndexCost + message.size());
    const Numbers function = numbers_of(message);
    const std::string symbol = copy(function[pprof::function::kSymbol]);
    const std::string name = copy(function[pprof::function::kName]);
    return entry->second = import_.function({name.empty() ? symbol : name, symbol, module,
                                             import_.file(copy(function[pprof::function::kFile])),
                                             static_cast<uint32_t>(function[pprof::function::kLine])});
  }

  void add_location(ByteView message) {
    const Numbers numbers = numbers_of(message);
    const uint64_t mapping_id = numbers[pprof::location::kMapping];
    const Mapping mapping = mapping_id == 0 ? Mapping{import_.module("")} : look_up(mappings_, mapping_id, "mapping");
    Catalog::Location location{mapping.module, numbers[pprof::location::kAddress] - mapping.bias};
    for_each_bytes(message, pprof::location::kLine, [&](ByteView entry) {
      const Numbers line = numbers_of(entry);
      if (line[pprof::line::kFunction] == 0) return;
      const Id function = function_of(line[pprof::line::kFunction], mapping.module);
      import_.spend(sizeof(Catalog::Frame));
      location.frames.push_back(
          {function, import_.catalog().functions[function].file, static_cast<uint32_t>(line[pprof::line::kNumber])});
    });
    if (location.frames.empty()) {
      const std::string name =
          fmt::format("[{}+{:#x}]", import_.catalog().module_name(mapping.module), location.address);
      location.frames.push_back({import_.function({name, "", mapping.module, 0, 0, false})});
    }
    locations_[numbers[pprof::location::kId]] = import_.location(std::move(location));
  }

  Id thread_of(ByteView sample) {
    std::pair<uint64_t, uint64_t> tid_and_name;
    for_each_bytes(sample, pprof::sample::kLabel, [&](ByteView message) {
      const Numbers label = numbers_of(message);
      const std::string_view key = text(label[pprof::label::kKey]);
      if (key == "tid" || key == "thread_id") tid_and_name.first = label[pprof::label::kNumber];
      if (key == "thread" || key == "thread_name") tid_and_name.second = label[pprof::label::kText];
    });
    const auto [entry, fresh] = threads_.try_emplace(tid_and_name);
    if (fresh) {
      import_.spend(kIndexCost);
      entry->second = import_.thread(static_cast<int>(tid_and_name.first), copy(tid_and_name.second));
    }
    return entry->second;
  }

  void add_sample(ByteView message) {
    Import::Amount amount;
    size_t values = 0;
    for_each_number(message, pprof::sample::kValue, [&](uint64_t raw) {
      const auto value = static_cast<double>(static_cast<int64_t>(raw));
      if (values == counted_) amount.count = value;
      if (values++ == chosen_) amount.nanoseconds = value * nanoseconds_;
    });
    if (values != value_count_) fail<FormatError>("a sample has not one value of each type; export it again");
    if (amount.count < 0 || amount.nanoseconds < 0)
      fail<FormatError>("it has negative values, as a difference does; give both profiles to pmp diff");
    path_.clear();
    for_each_number(message, pprof::sample::kLocation, [this](uint64_t id) {
      if (path_.size() <= kDeepestStack) path_.push_back(look_up(locations_, id, "location"));
    });
    if (path_.empty()) {
      const Id module = import_.module("");
      path_.push_back(import_.location({module, 0, false, false, {{import_.function({"", "", module})}}}));
    }
    const Catalog& catalog = import_.catalog();
    const bool truncated = path_.size() > 1 &&
                           catalog.functions[catalog.locations[path_.back()].frames[0].function].name == kTruncatedRoot;
    if (truncated) path_.pop_back();
    std::reverse(path_.begin(), path_.end());
    import_.add(thread_of(message), path_, amount, !truncated);
  }

  ByteView bytes_;
  Import& import_;
  std::vector<std::string_view> strings_;
  size_t value_count_ = 0;
  size_t chosen_ = 0;
  size_t counted_ = 0;
  double nanoseconds_ = 0;  ///< In a unit of the chosen value, or 0 if it is no time.
  std::map<uint64_t, Mapping> mappings_;
  std::map<uint64_t, ByteView> functions_;
  std::map<std::pair<uint64_t, Id>, Id> known_functions_;
  std::map<uint64_t, Id> locations_;
  std::map<std::pair<uint64_t, uint64_t>, Id> threads_;
  std::vector<Id> path_;
};

}  // namespace

bool is_pprof(ByteView bytes) {
  // There is no magic number. But text is hardly ever protobuf to its end, with a type and an empty first string.
  try {
    bool has_type = false;
    std::optional<bool> first_is_empty;
    for_each_bytes(bytes, pprof::profile::kSampleType, [&](ByteView /*message*/) { has_type = true; });
    for_each_bytes(bytes, pprof::profile::kString,
                   [&](ByteView text) { first_is_empty = first_is_empty.value_or(text.empty()); });
    return has_type && first_is_empty.value_or(false);
  } catch (const protozero::exception&) {
    return false;
  }
}

void read_pprof(ByteView bytes, Import& import) {
  try {
    PprofReader(bytes, import).run();
  } catch (const protozero::exception&) {
    fail<FormatError>("its pprof data is damaged; export it again");
  }
}

}  // namespace pmp
