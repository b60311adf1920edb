#include "profile/recording_writer.h"

#include <zstd.h>

#include <algorithm>

#include "base/checksum.h"
#include "profile/recording_format.h"

namespace pmp {
namespace {

using recording::Tag;

void put_tag(Bytes& out, Tag tag) { out.push_back(static_cast<char>(tag)); }

void put_numbers(Bytes& out, std::initializer_list<uint64_t> numbers) {
  for (const uint64_t number : numbers) put_varint(out, number);
}

void put_text(Bytes& out, std::string_view text) {
  constexpr size_t kLongestText = 16384;
  put_sized(out, text.substr(0, kLongestText));
}

uint64_t in_units(Nanos time, int64_t unit) {
  return static_cast<uint64_t>((std::max<Nanos>(time, 0) + unit / 2) / unit);
}

}  // namespace

RecordingWriter::RecordingWriter(const Catalog& catalog, std::function<void(ByteView)> sink)
    : catalog_(catalog), sink_(std::move(sink)) {
  Bytes header(recording::kMagic);
  put_number(header, recording::kVersion, 4);
  sink_(header);
}

void RecordingWriter::write_new_entries() {
  const auto write_each = [this](Tag tag, const auto& entries, size_t& written, const auto& write) {
    for (; written < entries.size(); ++written) {
      put_tag(chunk_, tag);
      write(entries[written]);
      flush_if_large();
    }
  };
  write_each(Tag::file, catalog_.files, files_, [this](const std::string& path) { put_text(chunk_, path); });
  write_each(Tag::module, catalog_.modules, modules_, [this](const Catalog::Module& module) {
    put_text(chunk_, module.path);
    put_text(chunk_, module.build_id);
    put_varint(chunk_, module.executable ? 1 : 0);
  });
  write_each(Tag::function, catalog_.functions, functions_, [this](const Catalog::Function& function) {
    put_text(chunk_, function.name);
    put_text(chunk_, function.symbol);
    put_numbers(chunk_, {function.module, function.file, function.line, function.named ? 1U : 0U});
  });
  write_each(Tag::location, catalog_.locations, locations_, [this](const Catalog::Location& location) {
    put_numbers(chunk_,
                {location.module, location.address,
                 (location.scanned ? recording::kScanned : 0U) | (location.at_syscall ? recording::kAtSyscall : 0U) |
                     (location.call.empty() ? 0U : recording::kNamesCall) |
                     (location.starts_handler ? recording::kStartsHandler : 0U),
                 location.frames.size()});
    for (const Catalog::Frame& frame : location.frames) put_numbers(chunk_, {frame.function, frame.file, frame.line});
    if (!location.call.empty()) put_text(chunk_, location.call);
  });
  write_each(Tag::node, catalog_.nodes, nodes_, [this](const Catalog::Node& node) {
    put_numbers(chunk_, {nodes_ - node.parent, node.location});
  });
  write_each(Tag::thread, catalog_.threads, threads_, [this](const Catalog::Thread& thread) {
    put_numbers(chunk_, {static_cast<uint32_t>(thread.pid), static_cast<uint32_t>(thread.tid)});
    put_text(chunk_, thread.name);
  });
  write_each(Tag::lock, catalog_.locks, locks_, [this](const Catalog::Lock& lock) {
    put_numbers(chunk_, {static_cast<uint32_t>(lock.pid), lock.address});
    put_text(chunk_, lock.name);
    put_varint(chunk_, static_cast<uint8_t>(lock.kind));
  });
  write_each(Tag::listing, catalog_.listings, listings_, [this](const Catalog::Listing& listing) {
    put_numbers(chunk_, {listing.module, listing.instructions.size()});
    uint64_t end = 0;
    for (const Catalog::Instruction& each : listing.instructions) {
      put_numbers(chunk_,
                  {each.address - std::exchange(end, each.address + each.size), each.size, each.file, each.line});
      put_text(chunk_, each.text);
    }
  });
}

void RecordingWriter::add(const Sample& sample) {
  write_new_entries();
  put_tag(chunk_, Tag::sample);
  const auto tick = static_cast<int64_t>(sample.tick);
  const int64_t time = sample.time / recording::kTimeUnit;
  put_signed_varint(chunk_, tick - std::exchange(tick_, tick));
  put_signed_varint(chunk_, time - std::exchange(time_, time));
  const unsigned flags =
      static_cast<unsigned>(sample.end) | (sample.running ? 0U : recording::kBlocked) |
      (sample.reused ? recording::kReused : 0U) | (sample.from_other_cpu ? recording::kFromOtherCpu : 0U) |
      (sample.count == 1 ? 0U : recording::kCounted) | (sample.waiting_for_cpu ? recording::kWaitingForCpu : 0U) |
      (sample.lock ? recording::kWaitingForLock : 0U) | (sample.suspended ? recording::kSuspended : 0U);
  put_numbers(chunk_,
              {sample.thread, sample.stack, flags, std::max<uint64_t>(in_units(sample.weight, recording::kTimeUnit), 1),
               in_units(sample.hold, recording::kHoldUnit)});
  if (sample.count != 1) put_varint(chunk_, sample.count);
  if (sample.lock) put_numbers(chunk_, {*sample.lock, static_cast<uint32_t>(sample.holder)});
  flush_if_large();
}

void RecordingWriter::add(const Stop& stop) {
  write_new_entries();
  put_tag(chunk_, Tag::stop);
  const int64_t time = stop.time / recording::kTimeUnit;
  put_signed_varint(chunk_, time - std::exchange(time_, time));
  put_numbers(chunk_, {stop.thread == Stop::kAllThreads ? 0 : uint64_t{stop.thread} + 1,
                       static_cast<uint8_t>(stop.cause), in_units(stop.length, recording::kHoldUnit)});
  flush_if_large();
}

void RecordingWriter::add(Id thread, const Usage& usage) {
  write_new_entries();
  put_tag(chunk_, Tag::usage);
  put_varint(chunk_, thread);
  for (const Nanos time : {usage.cpu, usage.user, usage.system})
    put_varint(chunk_, std::min(in_units(time, recording::kTimeUnit), (uint64_t{1} << 50) - 1));
  flush_if_large();
}

void RecordingWriter::update(const Facts& facts) {
  for (const auto& [key, value] : facts.changes_since(written_facts_)) {
    put_tag(chunk_, Tag::fact);
    put_text(chunk_, key);
    put_text(chunk_, value);
  }
}

void RecordingWriter::flush_if_large() {
  constexpr size_t kUsualChunk = 1 << 20;
  if (chunk_.size() >= kUsualChunk) flush();
}

void RecordingWriter::flush() {
  if (chunk_.empty()) return;
  Bytes packed(ZSTD_compressBound(chunk_.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), chunk_.data(), chunk_.size(), 1));
  chunk_.clear();
  Bytes framed;
  put_number(framed, packed.size(), 4);
  put_number(framed, crc32_of(packed), 4);
  sink_(framed + packed);
}

void RecordingWriter::finish() {
  write_new_entries();
  put_tag(chunk_, Tag::end);
  flush();
}

void write_recording(const Profile& profile, const std::function<void(ByteView)>& sink) {
  RecordingWriter writer(profile.catalog, sink);
  writer.update(profile.facts);
  profile.replay({[&](const Sample& sample) { writer.add(sample); }, [&](const Stop& stop) { writer.add(stop); }});
  for (const auto& [thread, usage] : profile.usage) writer.add(thread, usage);
  profile.cut_short ? writer.flush() : writer.finish();
}

}  // namespace pmp
