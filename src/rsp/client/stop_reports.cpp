#include "rsp/client/stop_reports.h"

namespace pmp {

StopReports::StopReports(Link& link, OnReport on_report) : link_(link), on_report_(std::move(on_report)) {
  link_.on_notification([this](const Reply& notification) { take_notification(notification); });
}

void StopReports::take_notification(const Reply& notification) {
  constexpr std::string_view kStop = "Stop:";
  if (notification.damaged && link_.in_lockstep()) {
    ++damaged_notifications_;
  } else if (notification.damaged) {
    take(notification);
  } else if (notification.data.starts_with(kStop) && state_ != State::awaiting_list) {  // The list repeats it.
    take({notification.data.substr(kStop.size()), notification.at});
  }
}

void StopReports::take(const Reply& report) {
  if (report.damaged) fail<LinkError>("a report of a stop arrived damaged");
  if (auto stop = StopReply::parse(report.data)) return on_report_(std::move(*stop), report.at);
  if (state_ == State::listing) state_ = State::listening;
}

void StopReports::list_all(Link::OnReply stopped) {
  state_ = State::awaiting_list;
  losses_recovered_ = link_.lost_reports() + damaged_notifications_;
  // On its own, non-stop mode's `?` crashes gdbserver 13 if a thread is stopped with nothing reported yet, as after a
  // client that was killed. All-stop mode's gives every thread a status.
  link_.send("QNonStop:0");
  link_.send("?");
  link_.send("QNonStop:1");
  link_.send("?", [this, stopped = std::move(stopped)](const Reply& first) {
    state_ = State::listing;
    if (stopped) stopped(first);
    take(first);
  });
}

void StopReports::acknowledge() {
  link_.send("vStopped", [this](const Reply& next) { take(next); });
}

bool StopReports::may_have_lost_one() const {
  return link_.in_lockstep() && link_.lost_reports() + damaged_notifications_ != losses_recovered_;
}

void discard_stop_reports(Link& link) {
  constexpr int kMostReports = 1000;
  for (int i = 0; i < kMostReports && StopReply::parse(link.call("vStopped").data); ++i) continue;
}

}  // namespace pmp
