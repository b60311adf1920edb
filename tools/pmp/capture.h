#pragma once

#include <functional>

#include "pmp/outputs.h"
#include "sampler/recorder.h"

namespace pmp {

struct Capture {
  Profile profile;
  /// It did not go as asked, or a recording could not be written. `problems` say how.
  std::vector<std::string> problems;
  /// The user, and not the target, has ended it.
  bool interrupted = false;
};

/// Opens the target that the arguments name, lets `sample` work on it, and lets it go.
Capture capture(const Arguments& arguments, Outputs& outputs, const std::function<void(Target&, CaptureQueue&)>& sample,
                const Recorder::Observer& observer = {});

}  // namespace pmp
