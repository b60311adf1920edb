#pragma once

#include <tuple>

#include "capture/agent/protocol/reports.h"
#include "run/facts.h"
#include "run/process_info.h"

namespace pmp::agent {

/// Turns what the local capture gives into the agent's stream.
class ReportEncoder {
 public:
  /// Of each file, the first `head_size` bytes are sent.
  explicit ReportEncoder(size_t head_size = CodeFile::kHeadSize);

  void add(const Snapshot& snapshot);
  void add(const Hold& hold);
  void add(const ThreadUsage& thread);
  void add(const ProcessInfo& process);
  /// Those that have changed since the last call.
  void add(const Facts& facts);
  void add_opened(const Arch* arch, const std::shared_ptr<const CodeFile>& executable);
  void add(AgentStatus status);

  /// The bytes since the last call.
  Bytes take() { return std::exchange(stream_, {}); }

 private:
  void send(ReportTag tag, ByteView content);
  /// Sends the file if it is new. 0 for none.
  uint64_t number_of(const std::shared_ptr<const CodeFile>& file);
  void send_map(const Snapshot& snapshot);
  History::Thread& select_thread(int pid, int tid, const std::string& name);

  size_t head_size_;
  Bytes stream_;
  History history_;
  Facts::Map facts_;
  /// By path, whether it is the executable, and a hash of its head. They stay open, for pmp to download.
  std::map<std::tuple<std::string, bool, size_t>, std::pair<uint64_t, std::shared_ptr<const CodeFile>>> files_;
};

}  // namespace pmp::agent
