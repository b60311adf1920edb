// speedscope's own format, as in its file-format-schema.json: a sampled profile for each thread.

#include <algorithm>

#include "report/formats/json_text.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"
#include "report/model/call_tree.h"

namespace pmp {

Bytes write_speedscope(Report& report, const Style& /*style*/) {
  struct Track {
    std::string stacks;
    std::string weights;
    double total = 0;
  };
  Summary& summary = report.summary;
  const Profile& profile = summary.profile;
  CallTree tree({});
  std::map<Id, Track> tracks;
  profile.replay({[&](const Sample& sample) {
    if (!summary.view.admits(sample)) return;
    std::vector<Id> path;
    for (Id node = tree.place(summary, sample.thread, sample.stack, sample.end); node != 0;
         node = tree.nodes[node].parent)
      path.push_back(tree.sites[tree.nodes[node].site].label);
    Track& track = tracks[sample.thread];
    const char* comma = track.stacks.empty() ? "" : ",";
    const double weight = ratio(sample.weight, profile.unit_weight());
    track.stacks += fmt::format("{}[{}]", comma, fmt::join(path.rbegin(), path.rend(), ","));
    track.weights += fmt::format("{}{}", comma, weight);
    track.total += weight;
  }});

  // It opens on the first, which should be the busiest.
  std::vector<Id> threads;
  threads.reserve(tracks.size());
  for (const auto& [thread, track] : tracks) threads.push_back(thread);
  std::stable_sort(threads.begin(), threads.end(), [&](Id a, Id b) { return tracks[a].total > tracks[b].total; });
  const char* other_unit = profile.facts.text(fact::kWeightUnit) == "bytes" ? "bytes" : "none";
  const auto write_track = [&](Id thread) {
    const Track& track = tracks[thread];
    return fmt::format(
        R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},"samples":[{}],"weights":[{}]}})",
        json_string(thread_title(profile.catalog.threads[thread])), profile.is_timed() ? "seconds" : other_unit,
        track.total, track.stacks, track.weights);
  };
  const auto write_frame = [](const Label& label) {
    return fmt::format(R"({{"name":{},"file":{}{}}})", json_string(label.name),
                       json_string(label.file.empty() ? label.module : label.file),
                       label.line == 0 ? "" : fmt::format(R"(,"line":{})", label.line));
  };
  return fmt::format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"pmp","name":{},)"
                     R"("activeProfileIndex":0,"shared":{{"frames":{}}},"profiles":{}}})"
                     "\n",
                     json_string(program_of(profile)), json_array(tree.labels, write_frame),
                     json_array(threads, write_track));
}

}  // namespace pmp
