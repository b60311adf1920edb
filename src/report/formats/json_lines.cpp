#include "report/formats/json_lines.h"

#include <memory>

#include "profile/recording_reader.h"
#include "report/formats/json_text.h"
#include "report/formats/profile_formats.h"
#include "report/model/locks.h"

namespace pmp {
namespace {

void append_json_line(const Profile& profile, View& view, const Sample& sample, Bytes& out) {
  if (!view.admits(sample)) return;
  const Catalog::Thread& thread = profile.catalog.threads[sample.thread];
  const auto known_if = [](bool known, const auto& value) { return known ? fmt::format("{}", value) : "null"; };
  const bool ordered = profile.is_ordered();
  const std::string stack =
      json_array(view.path(sample.stack), [&](Id label) { return json_string(view.labels()[label].name); });
  const std::string& call = profile.catalog.leaf_of(sample.stack).call;
  std::string waits = call.empty() ? "" : R"(,"syscall":)" + json_string(call);
  if (sample.lock) {
    waits += fmt::format(R"(,"lock":{},"holder_tid":{})", json_string(lock_title(profile.catalog.locks[*sample.lock])),
                         known_if(sample.holder != 0, sample.holder));
  }
  fmt::format_to(
      std::back_inserter(out),
      R"({{"time_s":{},"tick":{},"pid":{},"tid":{},"thread":{},"count":{},"{}":{},"running":{},"complete":{},)"
      R"("reused":{},"hold_us":{},"stack":{}{}}})"
      "\n",
      known_if(ordered, to_seconds(sample.time)), known_if(ordered, sample.tick), thread.pid, thread.tid,
      json_string(thread.name), sample.count, profile.is_timed() ? "seconds" : "weight",
      ratio(sample.weight, profile.unit_weight()), known_if(ordered, sample.running), sample.end == StackEnd::complete,
      sample.reused, known_if(ordered, ratio(sample.hold, kMicrosecond)), stack, waits);
}

}  // namespace

Bytes write_json_lines(Report& report, const Style& /*style*/) {
  Summary& summary = report.summary;
  Bytes text;
  summary.profile.replay(
      {[&](const Sample& sample) { append_json_line(summary.profile, summary.view, sample, text); }});
  return text;
}

std::function<void(ByteView)> stream_json_lines(const ViewOptions& options, std::function<void(ByteView)> out) {
  const auto profile = std::make_shared<Profile>();
  const auto samples = std::make_shared<std::vector<Sample>>();
  auto follow = follow_recording(*profile, {[samples](const Sample& sample) { samples->push_back(sample); }});
  return [=, follow = std::move(follow), out = std::move(out)](ByteView piece) {
    follow(piece);
    // A view is of a catalog as it stands, and this one grows.
    View view(profile->catalog, options);
    Bytes text;
    for (const Sample& sample : std::exchange(*samples, {})) append_json_line(*profile, view, sample, text);
    if (!text.empty()) out(text);
  };
}

}  // namespace pmp
