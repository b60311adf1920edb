#pragma once

#include <functional>

#include "rsp/client/stop_reply.h"
#include "rsp/wire/link.h"

namespace pmp {

/// gdbserver's queue of stop reports in non-stop mode. It announces only the first, in a notification. Each
/// acknowledgement (`vStopped`) removes the first, and is answered with the next.
class StopReports {
 public:
  /// It must see to it that acknowledge() is called, or no further report comes.
  using OnReport = std::function<void(StopReply, Nanos at)>;

  StopReports(Link& link, OnReport on_report);
  StopReports(const StopReports&) = delete;
  StopReports& operator=(const StopReports&) = delete;
  ~StopReports() { link_.on_notification({}); }

  /// Stops every thread, and has each reported. `stopped` sees the first reply. A thread whose earlier report was
  /// sent and not acknowledged is listed twice.
  void list_all(Link::OnReply stopped = {});
  /// Whether the reports that come now are those of list_all().
  bool is_listing() const { return state_ != State::listening; }
  void acknowledge();
  /// Whether a noisy line seems to have destroyed a notification since list_all(). gdbserver never repeats one.
  bool may_have_lost_one() const;

 private:
  enum class State : uint8_t { listening, awaiting_list, listing };

  void take_notification(const Reply& notification);
  void take(const Reply& report);

  Link& link_;
  OnReport on_report_;
  State state_ = State::listening;
  uint64_t damaged_notifications_ = 0;
  uint64_t losses_recovered_ = 0;
};

/// Waits, and drops all the reports that are queued.
void discard_stop_reports(Link& link);

}  // namespace pmp
