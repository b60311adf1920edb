#pragma once

#include <functional>
#include <optional>
#include <set>

#include "memory/stack_memory.h"
#include "rsp/client/description.h"
#include "rsp/client/host_files.h"
#include "rsp/client/remote_options.h"

namespace pmp {

/// A connection to any stub: what it can do, and the requests that all kinds have in common. It needs no
/// process, and stops and resumes nothing: that is a Session's job.
class Stub {
 public:
  /// Connects and greets. Most stubs hold their target from then on. `options` must outlive the stub.
  explicit Stub(const RemoteOptions& options);
  Stub(const Stub&) = delete;
  Stub& operator=(const Stub&) = delete;
  ~Stub() = default;

  const RemoteOptions& options() const { return options_; }
  Link& link() { return link_; }
  HostFiles& files() { return *files_; }
  Nanos connected_at() const { return connected_at_; }
  /// One of the stub's answers to qSupported, such as "QNonStop+".
  bool offers(std::string_view feature) const { return features_.contains(feature); }
  /// It can stop and resume single threads, with no signal that the program sees.
  bool has_non_stop() const { return offers("QNonStop+") && offers("multiprocess+") && !has_native_signals(); }
  /// It numbers signals as Linux does, interrupts with SIGSTOP, and answers while the program runs: lldb-server.
  bool has_native_signals() const { return offers("native-signals+"); }
  bool serves_a_process() const { return offers("qXfer:auxv:read+"); }
  /// QEMU: it has stopped by the time that it reads the byte after 0x03, and takes any byte for 0x03.
  bool is_emulator() const { return step_flags_.has_value(); }
  /// A single step takes no interrupt.
  bool steps_in_private() const { return (step_flags_.value_or(0) & 6) == 6; }
  /// pyOCD is the one server of firmware that has a non-stop mode.
  bool is_pyocd() const { return offers("QNonStop+") && !offers("multiprocess+") && !serves_a_process(); }
  /// st-util looks for 0x03 only ten times a second, and then halts and reports at once.
  bool polls_for_interrupts() const { return offers("PacketSize=3fff") && !serves_a_process(); }
  /// For people.
  std::string name() const;

  enum class Stay : uint8_t { no, until_asked_to_end, for_good };
  /// Waits. Asks the stub to keep serving when it has no process, as gdbserver --multi does.
  void ask_to_stay(Stay stay = Stay::for_good);
  bool stays() const { return stay_ == Stay::for_good; }
  /// Waits. Whether gdbserver's command line has --multi.
  bool was_started_to_stay();
  /// Makes a gdbserver that was asked to stay only until now end.
  void end_if_kept();
  /// Waits. Asks for reports of breakpoints and forks too; false if the stub has none.
  bool enable_trace_events();
  /// Queues the greeting once more. Noise in a request's checksum makes gdbserver start afresh, and forget which
  /// events it is to report.
  void greet_again() { link_.send(greeting_); }

  /// Takes the packets that answer no request, but for console output.
  void on_event(Link::OnReply handler) { on_event_ = std::move(handler); }
  /// Waits. Throws if the stub refuses one.
  void run_monitor_commands();
  /// Waits. Empty if the stub has no such object.
  Bytes read_object(const std::string& object, const std::string& annex);
  Description describe(const Arch* expected);
  /// Gives what could be read without a hole, and calls `done` in any case. `each` sees each reply.
  void read_memory(Range range, const std::function<void(MemoryCopy)>& done, const Link::OnReply& each = {});
  /// The most that one request reads. It shrinks when a probe gives less than it was asked for.
  uint64_t longest_read() const { return longest_read_; }
  /// Waits. Ids as the stub spells them. Throws beyond `most`.
  std::vector<std::string> list_threads(size_t most);

 private:
  Bytes greet();
  Bytes greet_once_stopped();
  void take_features(ByteView list);
  void take_event(const Reply& event);

  const RemoteOptions& options_;
  Link link_;
  bool with_avx_ = true;
  std::string greeting_;
  Stay stay_ = Stay::no;
  Nanos connected_at_ = now();
  std::set<std::string, std::less<>> features_;
  size_t packet_size_ = 0;
  uint64_t longest_read_ = 0;
  std::optional<uint32_t> step_flags_;
  std::optional<HostFiles> files_;
  Link::OnReply on_event_;
  std::optional<Bytes> console_;
};

}  // namespace pmp
