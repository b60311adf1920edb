#pragma once

#include "rsp/client/session.h"

namespace pmp {

/// A connection to a stub that stops its whole target at once, on 0x03. Most take no request while it runs. A stop
/// that nobody has asked for is answered at once.
class AllStopSession final : public Session {
 public:
  /// The target is held when this returns, if there is one.
  AllStopSession(Stub& stub, HoldObserver observer);
  ~AllStopSession() override { stub_.on_event({}); }

  /// A process on Linux, and not firmware.
  bool is_process() const { return is_process_; }
  /// The stubs of emulators and simulators for one program often don't.
  bool serves_files() const { return serves_files_; }
  const StopReply& stop() const { return stop_; }

  /// Waits until the target is held. False if it has ended.
  bool halt();
  /// Queues the resume behind what is queued, and waits for that. Tallies the hold, and gives it.
  Nanos resume(StopCause cause);
  /// For a stub that stops at once: sends 0x03, what `queue_requests` queues, and the resume in one write.
  Nanos halt_for(const std::function<void()>& queue_requests);
  /// Lets the target run for good, in a way in which the stub goes on answering if it can.
  void run_unattended(StopCause cause);
  /// A request that has to go before the resume, should the link fail now.
  void set_undo(std::string request) { undo_ = std::move(request); }

  void attach(int pid) override;
  void detach_blindly() override;
  void list_threads(size_t expected, std::function<void(const std::vector<int>&)> done) override;

 private:
  enum class State : uint8_t {
    held,
    running,
    unattended,           ///< Running, in non-stop mode.
    halting,              ///< An interrupt is on its way.
    halting_with_resume,  ///< The resume is queued behind it.
  };
  enum class Attachment : uint8_t { none, by_the_stub, by_pmp };

  void release_target() override;
  void leave_core_running();
  void take_first_stop(const Reply& reply, Nanos since, Attachment attachment);
  void handle(const Reply& event);
  void pass_on(const StopReply& stop);
  void send_resume(const StopReply& stop);
  int interrupt_signal() const;
  std::string detach_request() const;

  bool is_process_ = false;
  bool serves_files_ = false;
  Attachment attachment_ = Attachment::none;
  State state_ = State::held;
  StopReply stop_;
  Nanos held_since_ = 0;
  int own_stops_in_a_row_ = 0;
  std::string undo_;
};

}  // namespace pmp
