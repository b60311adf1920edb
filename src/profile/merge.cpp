#include "profile/merge.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "profile/import/import.h"
#include "profile/processes.h"

namespace pmp {
namespace {

/// One run, and what its numbers become.
struct Part {
  std::function<void(const Visitor&)> replay;
  std::vector<Id> nodes{0};
  std::vector<Id> threads;
  std::vector<Id> locks;
  Nanos time = 0;
  uint64_t tick = 0;
  double scale = 1;

  void play(const Visitor& visitor) const {
    replay({[&](Sample sample) {
              sample.tick += tick;
              sample.time += time;
              if (scale != 1)
                sample.weight = std::max<Nanos>(std::llround(static_cast<double>(sample.weight) * scale), 1);
              sample.stack = nodes[sample.stack];
              sample.thread = threads[sample.thread];
              if (sample.lock) sample.lock = locks[*sample.lock];
              if (visitor.sample) visitor.sample(sample);
            },
            [&](Stop stop) {
              stop.time += time;
              if (stop.thread != Stop::kAllThreads) stop.thread = threads[stop.thread];
              if (visitor.stop) visitor.stop(stop);
            }});
  }
};

Part add_catalog(CatalogBuilder& builder, const Catalog& catalog) {
  Part part;
  std::vector<Id> locations;
  for (Id location = 0; location < catalog.locations.size(); ++location)
    locations.push_back(builder.copy_location(catalog, location));
  for (size_t i = 1; i < catalog.nodes.size(); ++i) {
    part.nodes.push_back(builder.node(part.nodes[catalog.nodes[i].parent], locations[catalog.nodes[i].location]));
  }
  for (const Catalog::Thread& thread : catalog.threads)
    part.threads.push_back(builder.thread(thread.pid, thread.tid, thread.name));
  for (const Catalog::Lock& lock : catalog.locks) part.locks.push_back(builder.lock(lock));
  builder.copy_listings(catalog);
  return part;
}

std::string describe_counts(const Profile& profile) {
  if (!profile.has_weights()) return "samples";
  return profile.facts.has(fact::kWeightUnit) ? "weights in " + profile.facts.text(fact::kWeightUnit) : "weights";
}

/// Unless all runs have times, each counts by its number of samples, or by its weights.
void weigh_without_times(const std::vector<Profile>& profiles, std::vector<Part>& parts, Facts& merged) {
  if (std::all_of(profiles.begin(), profiles.end(), [](const Profile& run) { return run.is_timed(); })) return;
  double total = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    double weight = 0;
    double count = 0;
    parts[i].replay({[&](const Sample& sample) {
      weight += static_cast<double>(sample.weight);
      count += static_cast<double>(sample.count);
    }});
    const double value = profiles[i].has_weights() ? weight / profiles[i].unit_weight() : count;
    parts[i].scale = ratio(value, weight);
    total += value;
  }
  const int exponent = weight_exponent_for(total);
  merged.set(fact::kWeightExponent, exponent);
  for (Part& part : parts) part.scale *= std::pow(10.0, exponent);
}

}  // namespace

void require_same_mode(const std::vector<const Profile*>& profiles) {
  const Profile* first = nullptr;
  for (const Profile* profile : profiles) {
    // Most imports don't say which they have.
    if (!profile->facts.has(fact::kMode) && profile->facts.has(fact::kImported)) continue;
    if (first == nullptr) first = profile;
    if (profile->is_wall() == first->is_wall()) continue;
    fail("{} has {} samples and {} has {} samples, which can't be mixed; record both with the same --mode",
         first->source, first->is_wall() ? "wall" : "cpu", profile->source, profile->is_wall() ? "wall" : "cpu");
  }
}

Profile merge_profiles(std::vector<Profile> profiles) {
  Profile merged;
  CatalogBuilder builder;
  const auto parts = std::make_shared<std::vector<Part>>();
  std::vector<const Profile*> all;
  all.reserve(profiles.size());
  for (const Profile& profile : profiles) all.push_back(&profile);
  require_same_mode(all);
  std::vector<const Facts*> facts;
  for (Profile& profile : profiles) {
    if (describe_counts(profile) != describe_counts(profiles[0])) {
      fail("{} has {} and {} has {}, which don't add up; if both count the same thing, say what with --counts",
           profiles[0].source, describe_counts(profiles[0]), profile.source, describe_counts(profile));
    }
    if (profile.duration > kNever - merged.duration || profile.ticks > INT64_MAX - merged.ticks)
      fail("{} makes the runs longer than any real ones, so one of them is damaged; leave it out", profile.source);
    facts.push_back(&profile.facts);
    Part& part = parts->emplace_back(add_catalog(builder, profile.catalog));
    part.replay = std::move(profile.replay);
    for (const auto& [thread, usage] : profile.usage) merged.usage[part.threads[thread]] += usage;
    part.time = merged.duration;
    part.tick = merged.ticks;
    merged.duration += profile.duration;
    merged.ticks += profile.ticks;
    merged.cut_short |= profile.cut_short;
  }
  merged.facts = Facts::merge(facts);
  for (const Facts* run : facts) {
    for (const RecordedProcess& process : processes_in(*run)) add_process(merged.facts, process);
  }
  weigh_without_times(profiles, *parts, merged.facts);
  merged.catalog = std::move(builder).take();
  merged.facts.set(fact::kDuration, merged.duration);
  merged.facts.set(fact::kTicks, static_cast<int64_t>(merged.ticks));
  merged.replay = [parts](const Visitor& visitor) {
    for (const Part& part : *parts) part.play(visitor);
  };
  return merged;
}

}  // namespace pmp
