#include "rsp/client/session.h"

#include <algorithm>

namespace pmp {

void Session::tally(StopCause cause, int tid, Nanos length) {
  queue_.put(Hold{cause, tid, std::max(length, kMicrosecond), time_, "", pid_});
}

void Session::select(ThreadId thread, Link::OnReply done) {
  last_selected_ = thread.tid;
  link_.send("Hg" + thread.text(), std::move(done));
}

Description Session::describe() {
  if (qualified_ids_ && !stub_->has_native_signals()) link_.send(fmt::format("Hgp{:x}.0", pid_));
  return stub_->describe(nullptr);
}

}  // namespace pmp
