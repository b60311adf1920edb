#include "profile/import/collect.h"
#include <algorithm>
#include <memory>
#include <numeric>
#include "base/checksum.h"
#include "base/error.h"

namespace pmp {
namespace {

constexpr size_t kLongestImportedName = 4096;
/// About what an entry of a table and its index take.
constexpr uint64_t kEntryCost = 256;
constexpr uint64_t kNodeCost = 48;
constexpr double kLargestSum = 1e18;
// The memory that an import may take, by the size of its file.
constexpr uint64_t kLeastAllowance = uint64_t{64} << 20;
constexpr uint64_t kAllowancePerByte = 400;
constexpr uint64_t kMostAllowance = uint64_t{2} << 30;

/// The end of a longer name is replaced by its checksum, so that two stay two.
std::string bounded(std::string_view name) {
  if (name.size() <= kLongestImportedName) return std::string(name);
  return fmt::format("{}…{:08x}", name.substr(0, kLongestImportedName - 16), crc32_of(name));
}

}  // namespace

Import::Import(size_t file_size)
    : allowance_(std::min(kLeastAllowance + kAllowancePerByte * file_size, kMostAllowance)) {}

void Import::spend(uint64_t bytes) {
  if (bytes > allowance_) {
    fail<FormatError>(
        "its names and stacks need more memory than the limit for its size; if it is a real profile, gunzip or split "
        "it");
  }
  allowance_ -= bytes;
}

Id Import::module(std::string_view path, std::string_view build_id, bool executable) {
  const size_t before = catalog().modules.size();
  const Id id = builder_.module({bounded(path), printable(bounded(build_id)), executable});
  if (id == before) spend(kEntryCost + 2 * (path.size() + build_id.size()));
  return id;
}

Id Import::file(std::string_view path) {
  const size_t before = catalog().files.size();
  const Id id = builder_.file(bounded(path));
  if (id == before) spend(kEntryCost + 2 * path.size());
  return id;
}

Id Import::function(Catalog::Function function) {
  if (function.name.empty()) {
    const std::string module = catalog().module_name(function.module);
    function.name = fmt::format("[{}]", module.empty() ? "unknown" : module);
    function.named = false;
  }
  const uint64_t size = function.name.size() + function.symbol.size() + catalog().files[function.file].size() +
                        catalog().modules[function.module].path.size();
  function.name = bounded(function.name);
  function.symbol = bounded(function.symbol);
  const size_t before = catalog().functions.size();
  const Id id = builder_.function(std::move(function));
  // A report keeps several copies of a function's name, file and module.
  if (id == before) spend(2 * kEntryCost + 4 * size);
  return id;
}

Id Import::location(Catalog::Location location) {
  const size_t frames = location.frames.size();
  if (frames > kMostInlined) fail<FormatError>("it has over {} inlined calls at one address", kMostInlined);
  const size_t before = catalog().locations.size();
  const Id id = builder_.location(std::move(location));
  if (id == before) spend(kEntryCost + 3 * frames * sizeof(Catalog::Frame));
  return id;
}

Id Import::thread(int tid, std::string_view name) {
  const size_t before = catalog().threads.size();
  const Id id = builder_.thread(static_cast<int>(facts.number(fact::kPid)), tid, bounded(name));
  if (id == before) spend(2 * kEntryCost + 2 * name.size());
  return id;
}

void Import::add(Id thread, const std::vector<Id>& path, Amount amount, bool complete) {
  if (amount.count <= 0 || path.empty()) return;
  Sample sample;
  sample.thread = thread;
  sample.end = complete ? StackEnd::complete : StackEnd::no_rule;
  const size_t nodes = catalog().nodes.size();
  uint64_t depth = 0;
  for (const Id location : path) {
    depth += catalog().locations[location].frames.size();
    if (depth >= kDeepestStack) fail<FormatError>("a stack has {} frames, the limit", with_commas(kDeepestStack));
    sample.stack = builder_.node(sample.stack, location);
  }
  spend((catalog().nodes.size() - nodes) * kNodeCost);
  const auto [entry, fresh] =
      index_.try_emplace(uint64_t{sample.stack} << 32 | thread << 1 | (complete ? 1U : 0U), samples_.size());
  if (fresh) {
    spend(kEntryCost + depth * sizeof(Id));
    samples_.push_back(sample);
    amounts_.emplace_back();
  }
  amounts_[entry->second].count += amount.count;
  amounts_[entry->second].nanoseconds += amount.nanoseconds;
}

void Import::guess_weights() {
  // Periods and microseconds come in thousands, and the samples of a typical stack don't.
  constexpr double kLargeCount = 10'000;
  constexpr uint64_t kLargeDivisor = 1000;
  size_t large = 0;
  uint64_t divisor = 0;
  for (const Amount& amount : amounts_) {
    if (amount.count != std::floor(amount.count)) return facts.set(fact::kWeights, "they have fractions");
    large += amount.count >= kLargeCount ? 1 : 0;
    divisor = std::gcd(divisor, static_cast<uint64_t>(std::min(amount.count, kLargestSum)));
  }
  if (large * 2 > amounts_.size()) {
    facts.set(fact::kWeights, "most are 10,000 or more");
  } else if (divisor >= kLargeDivisor && amounts_.size() > 3) {
    facts.set(fact::kWeights, fmt::format("all are multiples of {}", with_commas(divisor)));
  }
}

Profile Import::finish(const std::string& source, Counts counts) && {
  if (samples_.empty()) fail<FormatError>("it has no samples; profile for longer, while the program is busy");
  if (counts == Counts::samples) facts.erase(fact::kWeights);
  if (counts == Counts::weights) facts.set(fact::kWeights, "--counts says so");
  Amount total;
  bool timed = counts != Counts::weights;
  for (const Amount& amount : amounts_) {
    total.count += amount.count;
    total.nanoseconds += amount.nanoseconds;
    timed &= amount.nanoseconds > 0;
    if (counts == Counts::samples && amount.count != std::floor(amount.count))
      fail<FormatError>("{:g} is not a number of samples; leave out --counts samples", amount.count);
  }
  if (total.count > kLargestSum || total.nanoseconds > kLargestSum)
    fail<FormatError>("its numbers add up to over 10^18, the limit; scale them down");
  if (!timed) facts.set(fact::kWeightExponent, weight_exponent_for(total.count));
  facts.set(fact::kUnordered);
  if (!facts.has(fact::kProgram)) facts.set(fact::kProgram, printable(base_name(source)));

  Profile profile{source, std::move(builder_).take(), std::move(facts)};
  const double unit = profile.unit_weight();
  for (size_t i = 0; i < samples_.size(); ++i) {
    samples_[i].count = static_cast<uint64_t>(std::max(std::llround(amounts_[i].count), 1LL));
    samples_[i].weight = std::max(std::llround(timed ? amounts_[i].nanoseconds : amounts_[i].count * unit), 1LL);
  }
  profile.duration = std::clamp<Nanos>(profile.facts.number(fact::kDuration), 1, kNever);
  profile.ticks = 1;
  profile.replay = [samples = std::make_shared<std::vector<Sample>>(std::move(samples_))](const Visitor& visitor) {
    if (visitor.sample) std::for_each(samples->begin(), samples->end(), visitor.sample);
  };
  return profile;
}

}  // namespace pmp
