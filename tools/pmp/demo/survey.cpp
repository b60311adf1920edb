#include "pmp/demo/survey.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "capture/local/local_target.h"
#include "capture/remote/remote_target.h"
#include "capture/sampling_loop.h"
#include "sampler/recorder.h"

namespace pmp {
namespace {

void sample_like_clockwork(Target& target, CaptureQueue& queue, Nanos phase, const Control& control) {
  const Nanos origin = now();
  for (uint64_t tick = 0; !queue.full() && !target.ended() && control.quits == 0; ++tick) {
    const Nanos due = ((now() - phase) / Subject::kPeriod + 1) * Subject::kPeriod + phase;
    while (now() < due) target.wait_until(due);
    target.sample({tick, now() - origin, Subject::kPeriod});
  }
  target.settle();
  queue.set(fact::kDuration, now() - origin);
}

std::unique_ptr<Target> open_subject(const Subject& subject, const Survey::Plan& plan, const CaptureOptions& options,
                                     CaptureQueue& queue) {
  if (!plan.remote) return open_local_target({{subject.pid()}}, options, queue);
  RemoteOptions remote;
  remote.address = fmt::format("| gdbserver --attach - {} 2>/dev/null", subject.pid());
  remote.trace_packets = plan.on_packet != nullptr;
  remote.print = plan.on_packet;
  if (!plan.wall) remote.method = RemoteOptions::Method::batch;
  return open_remote_target(remote, options, queue);
}

}  // namespace

Survey::Survey(const Subject& subject, const Plan& plan) {
  Control& control = control_by_signals();
  CaptureQueue queue(plan.samples);
  queue.set(fact::kMode, plan.wall ? Mode::wall : Mode::cpu);
  queue.set(fact::kRateMillihertz, std::llround(plan.rate * 1000));
  CaptureOptions options{plan.wall};
  if (!plan.all_threads) options.threads.emplace_back(Subject::kThread);
  const std::unique_ptr<Target> target = open_subject(subject, plan, options, queue);
  RecordingStore store({}, false);
  SearchPaths paths;
  if (plan.remote) paths.sysroot = "/";
  Recorder recorder(*target, queue, paths, store, control, {});
  const Subject::Notes before = subject.notes();
  if (plan.fixed_phase) {
    sample_like_clockwork(*target, queue, *plan.fixed_phase, control);
  } else {
    sample_until_done(*target, queue, {.rate = plan.rate, .duration = plan.duration, .seed = std::random_device()()},
                      control);
  }
  notes = subject.notes().since(before);
  profile = recorder.finish();
  if (control.quits > 0) throw DemoInterrupted();
  if (profile.facts.has(fact::kFailure)) throw Error(profile.facts.text(fact::kFailure));
  profile.replay({[this](const Sample& sample) { samples.push_back(sample); }});
  if (samples.size() < (plan.samples == UINT64_MAX ? 1 : plan.samples))
    fail("the demo's process has ended early; run the demo again");
  if (!plan.equal_weights) return;
  Nanos weight = 0;
  for (const Sample& sample : samples) weight += sample.weight;
  for (Sample& sample : samples) sample.weight = weight / static_cast<Nanos>(samples.size());
  profile.replay = [recorded = profile.replay, equal = samples](const Visitor& visitor) {
    if (visitor.sample) std::ranges::for_each(equal, visitor.sample);
    recorded({[](const Sample& /*sample*/) {}, visitor.stop});
  };
}

Summary Survey::part(size_t first, size_t last) const {
  ViewOptions view;
  view.from = samples.at(first).time;
  if (last < samples.size()) view.to = samples[last].time;
  return {profile, view};
}

std::string_view plain_name(std::string_view function) {
  constexpr std::string_view kNamespace = "subject::";
  return function.starts_with(kNamespace) ? cut(function.substr(kNamespace.size()), '(').first : function;
}

Estimate estimate_of(const Summary& summary, std::string_view task) {
  for (const Row& row : summary.rows) {
    if (plain_name(row.label.name) == task) return row.total;
  }
  return summary.estimate({});
}

}  // namespace pmp
