#include "report/model/summary.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "stats/phases.h"

namespace pmp {
namespace {

constexpr uint64_t kMostBins = 256;

void add_to(std::vector<BinWeight>& series, uint32_t bin, double weight) {
  if (series.empty() || series.back().bin != bin) series.push_back({bin, 0});
  series.back().weight += static_cast<float>(weight);
}

/// Plays the samples, and adds them up by stack and by bin of time.
void add_up(Summary& summary) {
  const size_t bins = summary.bin_weights.size();
  const double bins_per_time = ratio(bins, summary.duration);
  std::vector<std::unordered_map<uint64_t, Id>> index(summary.profile.catalog.threads.size());
  double squares = 0;
  std::optional<uint64_t> last_tick;
  const auto on_sample = [&](const Sample& sample) {
    if (!summary.view.admits(sample)) return;
    const uint64_t key =
        uint64_t{sample.stack} << 4 | static_cast<uint64_t>(sample.end) << 1 | (sample.running ? 1U : 0U);
    const auto [entry, fresh] = index[sample.thread].try_emplace(key, static_cast<Id>(summary.stacks.size()));
    if (fresh) {
      summary.stacks.push_back({sample.thread, sample.stack, sample.end, sample.running});
      summary.stack_series.emplace_back();
    }
    const auto weight = static_cast<double>(sample.weight);
    StackTotal& stack = summary.stacks[entry->second];
    stack.count += sample.count;
    stack.weight += weight;
    stack.weight_from_afar += sample.from_afar ? weight : 0;
    const auto bin = static_cast<uint32_t>(
        std::min(static_cast<size_t>(static_cast<double>(sample.time - summary.from) * bins_per_time), bins - 1));
    add_to(summary.stack_series[entry->second], bin, weight);
    summary.bin_weights[bin] += weight;
    summary.reused += sample.reused ? sample.count : 0;
    squares += ratio(weight * weight, sample.count);
    if (!last_tick || sample.tick > *last_tick) {
      last_tick = sample.tick;
      ++summary.sampled_ticks;
    }
  };
  const auto on_stop = [&](const Stop& stop) {
    const ViewOptions& options = summary.view.options();
    const bool of_ours = stop.thread == Stop::kAllThreads || summary.view.admits_thread(stop.thread);
    if (of_ours && stop.time >= options.from && stop.time < options.to) summary.tally.add(stop);
  };
  summary.profile.replay({on_sample, on_stop});

  const Catalog& catalog = summary.profile.catalog;
  std::vector<bool> scanned(catalog.nodes.size());
  for (size_t i = 1; i < scanned.size(); ++i) {
    scanned[i] = scanned[catalog.nodes[i].parent] || catalog.locations[catalog.nodes[i].location].scanned;
  }
  for (const StackTotal& stack : summary.stacks) {
    summary.samples += stack.count;
    summary.weight += stack.weight;
    summary.complete += stack.end == StackEnd::complete ? stack.count : 0;
    summary.scanned += scanned[stack.stack] ? stack.count : 0;
    summary.blocked_weight += stack.running ? 0 : stack.weight;
  }
  if (summary.profile.has_weights()) return;
  summary.independent = std::min(ratio(summary.weight * summary.weight, squares), static_cast<double>(summary.samples));
}

/// The stacks that count for a row.
struct Members {
  std::vector<Id> self;
  std::vector<Id> total;
};

std::vector<Members> make_rows(Summary& summary) {
  const bool split = summary.view.options().split_threads;
  std::unordered_map<uint64_t, Id> index;
  std::vector<Members> members;
  for (Id i = 0; i < summary.stacks.size(); ++i) {
    const StackTotal& stack = summary.stacks[i];
    Id row = 0;
    for (const Id label : summary.view.path(stack.stack)) {
      const auto [entry, fresh] =
          index.try_emplace(uint64_t{split ? stack.thread : 0} << 32 | label, static_cast<Id>(members.size()));
      if (fresh) {
        members.emplace_back();
        summary.rows.push_back({summary.view.labels()[label], split ? std::optional(stack.thread) : std::nullopt});
      }
      row = entry->second;
      // A function that is on a stack several times counts once.
      if (members[row].total.empty() || members[row].total.back() != i) members[row].total.push_back(i);
    }
    members[row].self.push_back(i);
    summary.rows[row].blocked += stack.running ? 0 : stack.weight / summary.weight;
  }
  return members;
}

std::vector<double> weights_of(const Summary& summary, const std::vector<Id>& stacks) {
  std::vector<double> weights(summary.bin_weights.size());
  for (const Id stack : stacks) {
    for (const auto& [bin, weight] : summary.stack_series[stack]) weights[bin] += weight;
  }
  return weights;
}

/// The effective size of the run as a whole, and its phases, both by its largest functions.
void judge_run(Summary& summary, const std::vector<Members>& members) {
  constexpr size_t kLargest = 8;
  summary.effective = summary.independent;
  if (!summary.profile.is_ordered()) return;
  std::vector<std::pair<double, size_t>> shares;
  for (size_t row = 0; row < members.size(); ++row) {
    double weight = 0;
    for (const Id stack : members[row].self) weight += summary.stacks[stack].weight;
    if (weight > 0) shares.emplace_back(weight / summary.weight, row);
  }
  std::sort(shares.rbegin(), shares.rend());
  shares.resize(std::min(shares.size(), kLargest));
  std::vector<std::vector<double>> parts;
  double spread = 0;
  double variance = 0;
  for (const auto& [share, row] : shares) {
    parts.push_back(weights_of(summary, members[row].self));
    spread += share * (1 - share);
    variance += share * (1 - share) / effective_samples(parts.back(), summary.bin_weights, summary.independent);
  }
  const double fewest = std::min(summary.independent, static_cast<double>(summary.sampled_ticks));
  summary.effective = shares.size() > 1 ? std::min(spread / variance, summary.independent) : fewest;
  if (summary.profile.facts.number(fact::kRuns) > 1) return;
  for (const size_t bin : find_change_points(parts, summary.bin_weights, fewest)) {
    summary.changes.push_back(summary.from + static_cast<Nanos>(ratio(bin, summary.bin_weights.size()) *
                                                                static_cast<double>(summary.duration)));
  }
}

void rank_rows(Summary& summary) {
  std::vector<Row>& rows = summary.rows;
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::tie(b.self.share, b.total.share, a.label.name, a.label.module, a.label.file, a.thread) <
           std::tie(a.self.share, a.total.share, b.label.name, b.label.module, b.label.file, b.thread);
  });
  if (summary.samples < kFewestForRanking || summary.profile.has_weights()) return;
  size_t leader = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Estimate& top = rows[leader].self;
    if (is_clearly_larger(top.share, rows[i].self.share, std::min(top.effective, rows[i].self.effective))) leader = i;
    rows[i].rank = leader + 1;
  }
}

}  // namespace

Summary::Summary(const Profile& source, const ViewOptions& options)
    : profile(source), view(source.catalog, options), from(std::min(options.from, source.duration)) {
  duration = std::max<Nanos>(std::min(options.to, profile.duration) - from, 0);
  ticks = static_cast<uint64_t>(std::llround(static_cast<double>(profile.ticks) * ratio(duration, profile.duration)));
  bin_weights.resize(profile.is_ordered() ? std::clamp<uint64_t>(ticks, 1, kMostBins) : 1);
  add_up(*this);
  const std::vector<Members> members = make_rows(*this);
  judge_run(*this, members);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].self = estimate(members[i].self);
    rows[i].total = members[i].total.size() == members[i].self.size() ? rows[i].self : estimate(members[i].total);
  }
  rank_rows(*this);
  std::map<Id, std::vector<Id>> by_thread;
  for (Id i = 0; i < stacks.size(); ++i) by_thread[stacks[i].thread].push_back(i);
  for (const auto& [thread, own] : by_thread) threads[thread] = estimate(own);
}

Estimate Summary::estimate(const std::vector<Id>& stack_indexes) const {
  Estimate result;
  double part = 0;
  for (const Id index : stack_indexes) {
    result.count += stacks[index].count;
    part += stacks[index].weight;
  }
  result.share = result.count == samples ? ratio(samples, samples) : std::min(part / weight, 1.0);
  result.seconds = part / profile.unit_weight();
  // A handful of samples says nothing about their own correlation, so they take that of the whole run.
  const uint64_t rarer = std::min(result.count, samples - result.count);
  const double limit = rarer < kFewestForShare ? effective : independent;
  result.effective = rarer <= 1 || !profile.is_ordered()
                         ? limit
                         : effective_samples(weights_of(*this, stack_indexes), bin_weights, limit);
  result.interval = wilson(result.share, result.effective);
  return result;
}

std::vector<std::pair<Id, Estimate>> Summary::busiest_threads() const {
  std::vector<std::pair<Id, Estimate>> sorted(threads.begin(), threads.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second.share > b.second.share; });
  return sorted;
}

double Summary::precision() const {
  double widest = rows.empty() ? 1 : 0;
  for (const Row& row : rows)
    widest = std::max({widest, row.self.interval.half_width(), row.total.interval.half_width()});
  return widest;
}

}  // namespace pmp
