#include "sampler/recorder.h"

#include <sched.h>

#include "profile/recording_reader.h"

namespace pmp {

Recorder::Recorder(Target& target, CaptureQueue& queue, const SearchPaths& paths, RecordingStore& store,
                   Control& control, Observer observer)
    : target_(target),
      queue_(queue),
      store_(store),
      control_(control),
      observer_(std::move(observer)),
      analyser_(
          queue, paths,
          [&target](const CodeFile& file, const std::string& build_id) { return target.fetch(file, build_id); },
          [&store](ByteView bytes) { store.append(bytes); },
          [&target](const SideFile& file) { return target.fetch_side_file(file); }),
      thread_([this] { run(); }) {
  target_.keep_out_of_the_way(thread_);
}

void Recorder::run() {
  block_signals_here();
  // A batch thread does not preempt the target when it wakes.
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
  const auto profile_so_far = [this] {
    analyser_.flush();
    return read_recording(store_.storage(), "this run");
  };
  try {
    // The first hints are the most valuable; after them, fewer and larger rounds cost less.
    std::chrono::milliseconds pause(5);
    for (bool last = false; !last; pause = std::min(pause * 5 / 4, std::chrono::milliseconds(50))) {
      std::unique_lock lock(mutex_);
      last = changed_.wait_for(lock, pause, [this] { return last_round_; });
      lock.unlock();
      analyser_.drain();
      if (observer_ && !last) observer_(queue_.samples(), profile_so_far);
    }
  } catch (const std::exception& error) {
    queue_.set(fact::kFailure, error.what());
    control_.enough = true;
  }
  done_ = true;
}

void Recorder::stop() {
  {
    const std::scoped_lock lock(mutex_);
    last_round_ = true;
  }
  changed_.notify_all();
  while (target_.fetches() && !done_ && control_.quits < 2) target_.wait_until(now() + kMillisecond);
  target_.release();
  if (thread_.joinable()) thread_.join();
}

Profile Recorder::finish() {
  stop();
  analyser_.finish();
  return read_recording(store_.storage(), "this run");
}

}  // namespace pmp
