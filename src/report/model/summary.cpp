#include "report/model/summary.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "report/model/library_call.h"
#include "report/model/process_rows.h"
#include "report/model/run_phases.h"

namespace pmp {
namespace {

/// The stacks that count for a row.
struct Members {
  std::vector<Id> self;
  std::vector<Id> total;
};

std::vector<Members> make_task_rows(Summary& summary) {
  const bool split = summary.view.options().split_threads;
  const std::vector<Label> labels = labels_of_threads(summary.profile, summary.view.options());
  std::map<std::pair<Id, std::string_view>, size_t> index;
  std::vector<Members> members;
  for (Id i = 0; i < summary.stacks.size(); ++i) {
    const StackTotal& stack = summary.stacks[i];
    const Label& label = labels[stack.thread];
    const auto [entry, fresh] = index.try_emplace({split ? stack.thread : 0, label.name}, members.size());
    if (fresh) {
      members.emplace_back();
      summary.rows.push_back({label, split ? std::optional(stack.thread) : std::nullopt});
    }
    members[entry->second].self.push_back(i);
    members[entry->second].total.push_back(i);
    summary.rows[entry->second].blocked += stack.running ? 0 : stack.weight / summary.weight;
  }
  return members;
}

std::vector<Members> make_rows(Summary& summary) {
  if (summary.view.options().is_by_task()) return make_task_rows(summary);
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
  // A label of a file or a module is known to have own code only once all stacks have been seen.
  for (const auto& [key, row] : index) summary.rows[row].label.own = summary.view.labels()[key & UINT32_MAX].own;
  return members;
}

/// The effective size of the run as a whole, by its largest functions.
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
  double spread = 0;
  double variance = 0;
  for (const auto& [share, row] : shares) {
    const std::vector<double> part = weights_of(summary, members[row].self);
    spread += share * (1 - share);
    variance += share * (1 - share) / effective_samples(part, summary.bin_weights, summary.independent);
  }
  const double fewest = std::min(summary.independent, static_cast<double>(summary.sampled_ticks));
  summary.effective = shares.size() > 1 ? std::min(spread / variance, summary.independent) : fewest;
}

void rank_rows(Summary& summary) {
  std::vector<Row>& rows = summary.rows;
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::tie(b.self.share, b.total.share, a.label.name, a.label.module, a.label.file, a.thread) <
           std::tie(a.self.share, a.total.share, b.label.name, b.label.module, b.label.file, b.thread);
  });
  if (summary.samples < kFewestForRanking || summary.profile.has_weights()) return;
  const auto rank_by = [&rows](double Estimate::*effective, size_t Row::*rank) {
    size_t leader = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Estimate& top = rows[leader].self;
      const Estimate& own = rows[i].self;
      if (is_clearly_larger(top.share, own.share, std::min(top.*effective, own.*effective))) leader = i;
      rows[i].*rank = leader + 1;
    }
  };
  rank_by(&Estimate::effective, &Row::rank);
  rank_by(&Estimate::run_effective, &Row::run_rank);
}

std::vector<LibraryCall> library_calls_in(Summary& summary, const std::vector<Id>& stacks) {
  std::map<std::string, std::pair<Label, std::vector<Id>>> by_name;
  for (const Id stack : stacks) {
    const std::optional<Step> call = summary.view.own_end(summary.stacks[stack].stack).library_call;
    if (!call) continue;
    Label label = as_library_call(summary.view.labels()[call->label]);
    auto& [first, members] = by_name[label.short_name()];
    if (members.empty()) first = std::move(label);
    members.push_back(stack);
  }
  std::vector<LibraryCall> calls;
  calls.reserve(by_name.size());
  for (auto& [name, call] : by_name) calls.push_back({std::move(call.first), summary.estimate(call.second)});
  std::stable_sort(calls.begin(), calls.end(),
                   [](const auto& a, const auto& b) { return a.share.share > b.share.share; });
  return calls;
}

}  // namespace

std::vector<const Label*> labels_of(const std::vector<const Row*>& rows) {
  std::vector<const Label*> labels;
  labels.reserve(rows.size());
  for (const Row* row : rows) labels.push_back(&row->label);
  return labels;
}

Summary::Summary(const Profile& source, const ViewOptions& options) : profile(source), view(source.catalog, options) {
  static_cast<SampleSums&>(*this) = add_up_samples(profile, view);
  make_estimates();
}

Summary::Summary(const Summary& other, const ViewOptions& options)
    : SampleSums(other), profile(other.profile), view(profile.catalog, options) {
  make_estimates();
}

void Summary::make_estimates() {
  const std::vector<Members> members = make_rows(*this);
  judge_run(*this, members);
  find_phases(*this);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].self = estimate(members[i].self);
    rows[i].total = members[i].total.size() == members[i].self.size() ? rows[i].self : estimate(members[i].total);
    for (const Id stack : members[i].total)
      rows[i].total_blocked += stacks[stack].running ? 0 : stacks[stack].weight / weight;
    if (view.options().own && view.options().by != ViewOptions::By::syscall && !view.options().is_by_task())
      rows[i].library_calls = library_calls_in(*this, members[i].self);
  }
  rank_rows(*this);
  std::map<Id, std::vector<Id>> by_thread;
  for (Id i = 0; i < stacks.size(); ++i) by_thread[stacks[i].thread].push_back(i);
  for (const auto& [thread, own] : by_thread) threads[thread] = estimate(own);
}

Estimate Summary::estimate(const std::vector<Id>& stack_indexes) const {
  Estimate result;
  double part = 0;
  TickProductSums products{0, tick_products};
  for (const Id index : stack_indexes) {
    result.count += stacks[index].count;
    part += stacks[index].weight;
    products.part += stacks[index].tick_products;
  }
  result.share = result.count == samples ? ratio(samples, samples) : std::min(part / weight, 1.0);
  result.seconds = part / profile.unit_weight();
  // A handful of samples says nothing about their own correlation, so they take that of the whole run.
  const uint64_t rarer = std::min(result.count, samples - result.count);
  const double limit = rarer < kFewestForShare ? effective : independent;
  result.effective = result.run_effective = limit;
  if (profile.is_ordered()) {
    const std::vector<double> weights = weights_of(*this, stack_indexes);
    if (rarer > 1) result.effective = effective_samples(weights, bin_weights, limit);
    if (result.count == samples) products.part = products.whole;
    result.run_effective = std::max(
        run_effective_samples(weights, bin_weights, products, independent, rarer >= kFewestForShare), result.effective);
  }
  const Doubts doubts{accounts.missing_share, accounts.misplaced_share};
  result.interval = allow_for(wilson(result.share, result.effective), doubts);
  result.run_interval = allow_for(wilson(result.share, result.run_effective), doubts);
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
