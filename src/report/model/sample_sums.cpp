#include "report/model/sample_sums.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>

#include "report/model/tick_products.h"

namespace pmp {
namespace {

constexpr uint64_t kMostBins = 256;

void add_to(std::vector<BinWeight>& series, uint32_t bin, double weight) {
  if (series.empty() || series.back().bin != bin) series.push_back({bin, 0});
  series.back().weight += static_cast<float>(weight);
}

/// Plays the samples, and adds them up by stack and by bin of time.
void add_up(SampleSums& sums, const Profile& profile, const View& view) {
  const size_t bins = sums.bin_weights.size();
  const double bins_per_time = ratio(bins, sums.duration);
  std::vector<std::unordered_map<uint64_t, Id>> index(profile.catalog.threads.size());
  double squares = 0;
  std::optional<uint64_t> last_tick;
  TickProducts products([&](size_t stack, double product) { sums.stacks[stack].tick_products += product; });
  // The live view joins samples of many ticks. Each is taken to have been in a tick of the average weight.
  std::vector<std::pair<Id, double>> joined;
  const Catalog& catalog = profile.catalog;
  sums.sampled_times.resize(catalog.threads.size());
  const auto on_sample = [&](const Sample& sample) {
    if (!view.admits_thread(sample.thread)) return;
    const auto weight = static_cast<double>(sample.weight);
    sums.sampled_times[sample.thread].add(catalog, sample);
    if (!view.admits(sample)) return;
    const uint64_t key =
        uint64_t{sample.stack} << 4 | static_cast<uint64_t>(sample.end) << 1 | (sample.running ? 1U : 0U);
    const auto [entry, fresh] = index[sample.thread].try_emplace(key, static_cast<Id>(sums.stacks.size()));
    if (fresh) {
      sums.stacks.push_back({sample.thread, sample.stack, sample.end, sample.running});
      sums.stack_series.emplace_back();
    }
    StackTotal& stack = sums.stacks[entry->second];
    stack.count += sample.count;
    stack.weight += weight;
    stack.weight_from_other_cpu += sample.from_other_cpu ? weight : 0;
    stack.weight_on_lock += sample.lock ? weight : 0;
    const auto bin = static_cast<uint32_t>(
        std::min(static_cast<size_t>(static_cast<double>(sample.time - sums.from) * bins_per_time), bins - 1));
    add_to(sums.stack_series[entry->second], bin, weight);
    sums.bin_weights[bin] += weight;
    sums.reused += sample.reused ? sample.count : 0;
    if (sample.count == 1) {
      products.add(sample, entry->second);
    } else {
      joined.emplace_back(entry->second, weight);
    }
    squares += ratio(weight * weight, sample.count);
    if (!last_tick || sample.tick > *last_tick) {
      last_tick = sample.tick;
      ++sums.sampled_ticks;
    }
  };
  const auto on_stop = [&](const Stop& stop) {
    const ViewOptions& options = view.options();
    const bool of_ours = stop.thread == Stop::kAllThreads || view.admits_thread(stop.thread);
    if (of_ours && stop.time >= options.from && stop.time < options.to) sums.tally.add(stop);
  };
  profile.replay({on_sample, on_stop});
  products.finish();

  std::vector<bool> scanned(catalog.nodes.size());
  for (size_t i = 1; i < scanned.size(); ++i) {
    scanned[i] = scanned[catalog.nodes[i].parent] || catalog.locations[catalog.nodes[i].location].scanned;
  }
  for (const StackTotal& stack : sums.stacks) {
    sums.samples += stack.count;
    sums.weight += stack.weight;
    sums.complete += stack.end == StackEnd::complete ? stack.count : 0;
    sums.scanned += scanned[stack.stack] ? stack.count : 0;
    sums.blocked_weight += stack.running ? 0 : stack.weight;
  }
  for (const auto& [stack, weight] : joined) {
    StackTotal& total = sums.stacks[stack];
    total.tick_products += weight * std::max(ratio(sums.weight, sums.ticks), ratio(total.weight, total.count));
  }
  for (const StackTotal& stack : sums.stacks) sums.tick_products += stack.tick_products;
  if (profile.has_weights()) return;
  sums.independent = std::min(ratio(sums.weight * sums.weight, squares), static_cast<double>(sums.samples));
}

}  // namespace

std::vector<double> weights_of(const SampleSums& sums, const std::vector<Id>& stacks) {
  std::vector<double> weights(sums.bin_weights.size());
  for (const Id stack : stacks) {
    for (const auto& [bin, weight] : sums.stack_series[stack]) weights[bin] += weight;
  }
  return weights;
}

SampleSums add_up_samples(const Profile& profile, const View& view) {
  SampleSums sums;
  sums.from = std::min(view.options().from, profile.duration);
  sums.duration = std::max<Nanos>(std::min(view.options().to, profile.duration) - sums.from, 0);
  sums.ticks =
      static_cast<uint64_t>(std::llround(static_cast<double>(profile.ticks) * ratio(sums.duration, profile.duration)));
  sums.bin_weights.resize(profile.is_ordered() ? std::clamp<uint64_t>(sums.ticks, 1, kMostBins) : 1);
  add_up(sums, profile, view);
  sums.tally.check_against(profile.facts);
  std::optional<std::vector<Id>> chosen;
  if (!view.options().threads.empty()) chosen.emplace();
  for (Id thread = 0; chosen && thread < sums.sampled_times.size(); ++thread) {
    if (view.admits_thread(thread)) chosen->push_back(thread);
  }
  sums.accounts = Accounts(profile, sums.sampled_times, chosen);
  return sums;
}

}  // namespace pmp
