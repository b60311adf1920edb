#include "pmp/capture.h"

#include <cmath>
#include <ctime>
#include <deque>

#include <fmt/format.h>
#include "capture/local/local_target.h"
#include "pmp/exe_check.h"
#include "pmp/held_output.h"
#include "pmp/live_view.h"
#include "pmp/progress.h"
#include "pmp/terminal.h"

#include "image/elf_head.h"
#include "report/formats/json_lines.h"

namespace pmp {
namespace {

void note_request(const Arguments& arguments, Facts& facts) {
  facts.set(fact::kMode, arguments.capture.wall ? Mode::wall : Mode::cpu);
  facts.set(fact::kRateMillihertz, std::llround(arguments.sampling.rate * 1000));
  facts.set(fact::kSeed, static_cast<int64_t>(arguments.sampling.seed));
  facts.set(fact::kStartedAt, std::time(nullptr));
  if (arguments.sampling.max_overhead)
    facts.set(fact::kMaxOverheadPpm, std::llround(*arguments.sampling.max_overhead * 1e6));
  if (!arguments.note.empty()) facts.include(fact::kNote, arguments.note);
  if (!arguments.choice.command.empty()) facts.set(fact::kProgram, base_name(arguments.choice.command[0]));
  if (arguments.choice.all) {
    facts.set(fact::kAllProcesses);
    facts.set(fact::kProgram, "all processes");
  }
  for (const std::string& thread : arguments.capture.threads) facts.include(fact::kThreadChoice, thread);
}

std::unique_ptr<Target> open_target(const Arguments& arguments, const Outputs& outputs, CaptureQueue& queue,
                                    HeldOutput& held) {
  const auto check_files = [&] {
    outputs.check();
    arguments.paths.check();
    if (arguments.live) LiveView::require_terminal();
  };
  Control& control = control_by_signals();
  const auto is_cancelled = [&control] {
    if (control.suspend.exchange(false)) suspend_self();
    return control.quits > 0;
  };
  if (arguments.choice.wait) {
    check_files();
    tell(fmt::format("waiting for a process named '{}'; Ctrl-C ends the wait", arguments.choice.name));
  }
  if (!arguments.remote.address.empty()) {
    if (!arguments.choice.command.empty()) check_files();
    RemoteOptions remote = arguments.remote;
    remote.is_cancelled = is_cancelled;
    // gdbserver --attach holds the program until a client comes, so even a mistake must not keep us from that.
    auto target = open_remote_target(std::move(remote), arguments.capture, queue, {&arguments.sampling, &control});
    check_files();
    return target;
  }
  check_files();
  LocalOptions local{arguments.choice, nullptr, is_cancelled};
  if (!arguments.choice.command.empty()) {
    const auto launch = [&] {
      local.launched = std::make_unique<LaunchedProgram>(
          arguments.choice.command,
          LaunchedProgram::Options{arguments.choice.keep, outputs.has_data_on_standard_output()});
    };
    arguments.live ? held.divert_during(launch) : launch();
  }
  return open_local_target(std::move(local), arguments.capture, queue);
}

}  // namespace

Capture capture(const Arguments& arguments, Outputs& outputs, const std::function<void(Target&, CaptureQueue&)>& sample,
                const Recorder::Observer& observer) {
  Control& control = control_by_signals();
  if (arguments.paused) control.paused = true;
  CaptureQueue queue(arguments.samples);
  queue.note([&](Facts& facts) { note_request(arguments, facts); });
  HeldOutput held(arguments.choice.keep);
  const std::unique_ptr<Target> target = open_target(arguments, outputs, queue, held);
  SearchPaths paths = arguments.paths;
  const bool exe_is_unchecked = check_exe_at_start(arguments, *target);
  paths.exe_is_one_of_several = exe_is_unchecked || arguments.choice.subprocesses;

  RecordingStore store(outputs.take(formats::kRecording), !arguments.capture.once);
  std::deque<StreamedFile> streams;
  for (const std::string& path : outputs.take(formats::kJsonl)) {
    StreamedFile& file = streams.emplace_back(path);
    store.listen(stream_json_lines(arguments.report.view, [&file](ByteView lines) { file.append(lines); }));
  }
  Capture result;
  {
    std::optional<Progress> progress;
    std::optional<LiveView> live;
    if (arguments.live) {
      live.emplace(*target, queue, control, arguments.report);
      store.listen([&live](ByteView piece) { live->feed(piece); });
    } else {
      progress.emplace(*target, queue, control, arguments.sampling.duration);
    }
    Recorder recorder(*target, queue, paths, store, control, observer);
    sample(*target, queue);
    result.interrupted = control.quits > 0;
    result.profile = recorder.finish();
  }
  result.problems = store.finish();
  for (StreamedFile& file : streams) {
    if (const auto problem = file.finish())
      result.problems.push_back(*problem + "; pmp report -f jsonl can write it again");
  }
  if (result.profile.facts.has(fact::kFailure)) result.problems.push_back(result.profile.facts.text(fact::kFailure));
  if (const auto problem = exe_is_unchecked ? check_exe_at_end(arguments, *target, result.profile) : std::nullopt)
    result.problems.push_back(*problem);
  if (!store.cache_problem().empty())
    tell(fmt::format("this run is not kept for pmp report ({}); use -o FILE.pmp", store.cache_problem()));
  return result;
}

}  // namespace pmp
