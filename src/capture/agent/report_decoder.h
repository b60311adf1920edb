#pragma once

#include <vector>

#include "capture/agent/protocol/channel.h"
#include "capture/agent/protocol/reports.h"
#include "capture/capture_queue.h"

namespace pmp::agent {

/// Reads one agent's stream, and puts its snapshots, holds and facts into a queue. The stream is untrusted.
class ReportDecoder {
 public:
  /// Where this agent's ticks begin in the run: after those of the agents before it.
  struct Origin {
    uint64_t tick = 0;
    Nanos time = 0;
  };

  /// `pid` is the agent's.
  ReportDecoder(CaptureQueue& queue, int pid, Origin origin) : queue_(queue), pid_(pid), origin_(origin) {}

  /// Throws FormatError for a stream that no agent of this version would write.
  void feed(ByteView bytes);

  AgentStatus status() const { return status_; }
  /// Whether it has found its process. The CPU and the executable are null if that has ended at once.
  bool has_opened() const { return opened_; }
  const Arch* arch() const { return arch_; }
  const std::shared_ptr<const CodeFile>& executable() const { return executable_; }
  /// What this agent alone has said.
  const Facts& facts() const { return facts_; }
  /// The threads that have had a stack copied since the last call.
  std::vector<int> take_sampled_threads();

 private:
  void read_message(ByteCursor in);
  void read_fact(ByteCursor& in);
  void read_file(ByteCursor& in);
  void read_map(ByteCursor& in);
  Mapping read_mapping(ByteCursor& in) const;
  void read_thread(ByteCursor& in);
  void read_snapshot(ByteCursor& in);
  void read_stacks(ByteCursor& in, History::Thread& thread, Snapshot& snapshot);
  void read_hold(ByteCursor& in);
  void read_usage(ByteCursor& in);
  std::shared_ptr<const CodeFile> file_numbered(uint64_t number) const;
  void cover(uint64_t ticks, Nanos time);

  CaptureQueue& queue_;
  int pid_;
  Origin origin_;
  MessageSplitter messages_;
  bool greeted_ = false;
  bool opened_ = false;
  History history_;
  std::vector<std::shared_ptr<const CodeFile>> files_;
  size_t bytes_of_files_ = 0;
  Facts facts_;
  AgentStatus status_ = AgentStatus::starting;
  const Arch* arch_ = nullptr;
  std::shared_ptr<const CodeFile> executable_;
  std::vector<int> sampled_threads_;
};

}  // namespace pmp::agent
