#pragma once

#include <array>
#include <map>
#include <memory>

#include "capture/agent/protocol/stack_delta.h"
#include "capture/snapshot.h"

// What the agent tells pmp: what ReportEncoder and ReportDecoder have in common. Each message begins with its tag. Most
// are written as the difference from the message before, so a stream can be read only from its start.

namespace pmp::agent {

enum class ReportTag : uint8_t {
  hello,     ///< The protocol's version.
  fact,      ///< Key and value.
  file,      ///< A file of code. Files are numbered from 1.
  map,       ///< A process's memory map from now on.
  thread,    ///< The thread that the next snapshots and holds are of.
  snapshot,  ///< Of that thread.
  hold,
  forget,  ///< The threads and maps so far are no longer referred to.
  opened,  ///< The process is there: its CPU and its executable.
  status,
  process,  ///< A command line.
  usage,    ///< The current thread's CPU time, in microseconds.
};

/// How far the agent has got.
enum class AgentStatus : uint8_t {
  starting,
  paused,
  sampling,
  finished,  ///< It samples no more, and all its samples have been sent.

};

// The flags of a snapshot.
constexpr uint8_t kSnapshotRunning = 1;
constexpr uint8_t kSnapshotReused = 2;
constexpr uint8_t kSnapshotFromOtherCpu = 4;
constexpr uint8_t kSnapshotThumb = 8;
constexpr uint8_t kSnapshotInferred = 16;
constexpr uint8_t kSnapshotWithoutStack = 32;
constexpr uint8_t kSnapshotWaitingForCpu = 64;
constexpr uint16_t kSnapshotInCall = 128;
constexpr uint16_t kSnapshotWithLock = 256;

// The flags of a mapping.
constexpr uint8_t kMappingExecutable = 1;
constexpr uint8_t kMappingDeleted = 2;

/// The agent sends `forget` before its History takes more memory than this, and pmp refuses a stream that does not.
constexpr size_t kLargestHistory = 3 << 20;
constexpr size_t kLongestFact = 8 << 10;
/// Beyond this many files of code, further ones have no names.
constexpr size_t kMostFiles = 4096;
/// A thread's own stack, and the one that a signal has interrupted. In Go, also what leads to a goroutine's stack.
constexpr size_t kMostStacks = 8;

/// What both sides remember of the messages so far.
struct History {
  struct Thread {
    int pid = 0;
    std::string name;
    Registers registers;
    std::array<KnownStack, kMostStacks> stacks;
  };
  struct Process {
    const Arch* arch = nullptr;
    std::shared_ptr<const MemoryMap> map;
  };

  /// Takes a copy as the thread's stack with this index.
  void learn(Thread& thread, size_t index, const MemoryCopy& copy);
  void set_map(int pid, const Arch* arch, std::shared_ptr<const MemoryMap> map);
  Thread& thread(int tid);

  std::map<int, Thread> threads;
  std::map<int, Process> processes;
  int current_tid = 0;
  Tick tick;
  /// Roughly the memory that all this takes.
  size_t cost = 0;
};

}  // namespace pmp::agent
