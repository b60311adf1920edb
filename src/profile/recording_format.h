#pragma once

#include <cstdint>
#include <string_view>

#include <algorithm>
#include "base/file.h"

// The constants of the .pmp format, which docs/recording.md describes.

namespace pmp::recording {

constexpr std::string_view kMagic = "\x89PMP\r\n\x1a\n";
constexpr uint32_t kVersion = 2;
constexpr size_t kHeaderSize = kMagic.size() + 4;
constexpr size_t kChunkHeaderSize = 8;
constexpr size_t kLargestChunk = 16 << 20;
/// Times are stored in these units; holds in tenths of them.
constexpr int64_t kTimeUnit = 1000;
constexpr int64_t kHoldUnit = 100;

enum class Tag : uint8_t {
  end,
  fact,
  file,
  module,
  function,
  location,
  node,
  thread,
  sample,
  stop,
  usage,
  lock,
  listing
};

// The flags of a location.
constexpr uint8_t kScanned = 1;
constexpr uint8_t kAtSyscall = 2;
constexpr uint8_t kNamesCall = 4;
constexpr uint8_t kStartsHandler = 8;

// The flags of a sample.
constexpr uint8_t kEndMask = 7;
constexpr uint8_t kBlocked = 8;
constexpr uint8_t kReused = 16;
constexpr uint8_t kFromOtherCpu = 32;
constexpr uint8_t kCounted = 64;
constexpr uint8_t kWaitingForCpu = 128;
constexpr uint16_t kWaitingForLock = 256;
constexpr uint16_t kSuspended = 512;

/// A recording's bytes: the start in a file, and what did not fit on the disk in memory.
struct Storage {
  Fd file;
  uint64_t file_size = 0;
  Bytes rest;

  Bytes read(uint64_t offset, size_t size) const {
    if (offset < file_size)
      return file.read_at(offset, static_cast<size_t>(std::min<uint64_t>(size, file_size - offset)));
    return offset - file_size < rest.size() ? rest.substr(static_cast<size_t>(offset - file_size), size) : Bytes();
  }
};

}  // namespace pmp::recording
