#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "rsp/client/remote_options.h"
#include "scripted_process.h"

namespace pmp {

/// Plays gdbserver 13 and one process on a transport with no thread and no socket, so that a test can put an event
/// between any two requests. It knows only what pmp's own code assumes of gdbserver, so the live tests remain the judge
/// of that.
///
/// A test fails if it sends one of the forbidden requests of docs/architecture.md.
class ScriptedStub {
 public:
  enum class Kind : uint8_t {
    multi,     ///< gdbserver --multi: it has no process at first.
    attached,  ///< gdbserver --attach: it holds the process, and ends at the detach.
    all_stop,  ///< The same, with no non-stop mode.
  };

  explicit ScriptedStub(Kind kind = Kind::multi);
  ScriptedStub(const ScriptedStub&) = delete;
  ScriptedStub& operator=(const ScriptedStub&) = delete;
  ~ScriptedStub();

  /// Runs `action` once, just before the next request that starts with `prefix` is carried out.
  void before(std::string prefix, std::function<void()> action);
  /// Gives this reply, once, to the next request that starts with `prefix`, and does not carry it out.
  void answer(std::string prefix, Bytes reply);

  // What can happen to the process. Signals have GDB's numbers.
  /// Stops a thread and reports that. `event` is the start of the report's fields, such as "swbreak:;".
  void report_stop(int tid, int signal, Bytes siginfo, std::string event = "");
  void send_signal(int tid, int signal);
  void exec(std::string program);
  void exit(int status);

  // What can happen to the link.
  /// The request that is about to be carried out is lost, and all after it.
  void cut_link() { connected_ = false; }
  void damage_next_notification() { damage_notification_ = true; }
  /// As after a restart of gdbserver --multi.
  void forget_process();

  bool is_attached() const { return attached_; }
  /// Whether a report waits to be acknowledged.
  bool has_reports() const { return !reports_.empty(); }
  size_t open_files() const { return descriptors_.size(); }
  /// How many requests have started with `prefix`.
  size_t count(std::string_view prefix) const;
  /// The last write that has such a request, from that request on, with no arguments of reads.
  std::string write_from(std::string_view prefix) const;

  /// They lead to this stub.
  RemoteOptions options;
  ScriptedProcess process;
  std::map<std::string, Bytes> files;
  /// A serial line, with acknowledgements.
  bool noisy = false;
  /// Each forbidden request that was sent, with the rule that it broke.
  std::vector<std::string> forbidden;

 private:
  class Line;
  struct Report {
    int tid;
    std::string text;
  };

  void receive(ByteView bytes);
  void take_interrupt();
  void check_allowed(const std::string& request);
  std::optional<Bytes> serve(const std::string& request);
  Bytes serve_query(const std::string& request);
  Bytes serve_file(std::string_view request);
  Bytes serve_status();
  std::optional<Bytes> serve_resume(std::string_view action);
  Bytes serve_detach();
  std::optional<Bytes> content_of(const std::string& path);
  void stop(int tid);
  void resume(int tid, int signal);
  std::string report_of(int tid) const;
  void queue_report(Report report);
  void notify();

  Kind kind_;
  bool connected_ = false;
  bool attached_ = false;
  bool stays_ = false;
  bool acknowledges_ = true;
  bool non_stop_ = false;
  bool threads_have_status_ = false;
  bool notified_ = false;
  bool damage_notification_ = false;
  int selected_ = ScriptedProcess::kPid;
  int last_listed_ = 0;
  std::deque<Report> reports_;
  std::map<uint64_t, std::string> descriptors_;
  std::vector<std::pair<std::string, std::function<void()>>> actions_;
  std::optional<Bytes> next_reply_;
  std::vector<std::vector<std::string>> writes_;
  Bytes output_;
};

}  // namespace pmp
