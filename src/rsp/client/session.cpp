#include "rsp/client/session.h"

#include <algorithm>

#include "rsp/client/process_choice.h"

namespace pmp {

void Session::tally(StopCause cause, int tid, Nanos length) {
  if (observer_) observer_({cause, pid_, tid, std::max(length, kMicrosecond)});
}

void Session::select(ThreadId thread, Link::OnReply done) {
  last_selected_ = thread.tid;
  link_.send("Hg" + thread.text(), std::move(done));
}

Description Session::describe() {
  if (qualified_ids_ && !stub_.has_native_signals()) link_.send(fmt::format("Hgp{:x}.0", pid_));
  Description description = stub_.describe(cpu_of_process(stub_, pid_));
  signals_ = description.layout.arch().signals;
  byte_order_ = description.layout.arch().byte_order;
  return description;
}

void Session::detach() {
  try {
    release_target();
  } catch (const LinkClosed&) {
    // gdbserver may end without a reply once it has let its only process go.
    pid_ = 0;
  }
}

}  // namespace pmp
