#pragma once

#include <functional>

#include "base/bytes.h"
#include "profile/profile.h"

namespace pmp {

/// Encodes a run as it goes on. Each flush gives a chunk that can be read without the later ones.
class RecordingWriter {
 public:
  /// `catalog` may grow meanwhile. `sink` gets the header at once, and then whole chunks.
  RecordingWriter(const Catalog& catalog, std::function<void(ByteView)> sink);

  void add(const Sample& sample);
  void add(const Stop& stop);
  /// Adds to what was written for that thread before.
  void add(Id thread, const Usage& usage);
  /// Writes those that have changed.
  void update(const Facts& facts);
  void flush();
  void finish();

 private:
  void write_new_entries();
  void flush_if_large();

  const Catalog& catalog_;
  std::function<void(ByteView)> sink_;
  Bytes chunk_;
  Facts::Map written_facts_;
  size_t files_ = 1;
  size_t modules_ = 0;
  size_t functions_ = 0;
  size_t locations_ = 0;
  size_t nodes_ = 1;
  size_t threads_ = 0;
  size_t locks_ = 0;
  size_t listings_ = 0;
  int64_t tick_ = 0;
  int64_t time_ = 0;
};

/// Encodes a profile as a recording.
void write_recording(const Profile& profile, const std::function<void(ByteView)>& sink);

}  // namespace pmp
