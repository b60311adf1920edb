#include "profile/recording_reader.h"

#include <zstd.h>

#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "names/rust_symbol.h"

namespace pmp {
namespace {

using recording::Tag;

/// What any file may expand to in memory, and how much more for each of its bytes.
constexpr uint64_t kCatalogAllowance = 256 << 20;
constexpr uint64_t kCatalogPerByte = 200;
/// What a fact counts against that, as its value may be replaced by a longer one.
constexpr uint64_t kFactCost = 65536;

/// The same for all records together, which cost time. A thousand idle threads in wall mode stay under half of it.
constexpr uint64_t kContentPerByte = 2000;

/// Gives nothing at the end, and for a chunk that is short or damaged.
Bytes read_chunk(const recording::Storage& storage, uint64_t& offset) {
  const Bytes header = storage.read(offset, recording::kChunkHeaderSize);
  if (header.size() < recording::kChunkHeaderSize) return {};
  const uint64_t size = load_number(header.data(), 4);
  Bytes packed = storage.read(offset + header.size(), std::min<uint64_t>(size, recording::kLargestChunk));
  if (packed.size() != size || size == 0 || crc32_of(packed) != load_number(&header[4], 4)) return {};
  offset += header.size() + size;
  return packed;
}

uint64_t content_size(ByteView packed) {
  const uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > recording::kLargestChunk) fail<FormatError>("a chunk is larger than 16 MiB");
  return size;
}

/// Goes by the sizes that the chunks state, so that a bomb is refused before any of it is unpacked.
void check_expansion(const recording::Storage& storage) {
  uint64_t offset = recording::kHeaderSize;
  uint64_t content = 0;
  for (Bytes packed; !(packed = read_chunk(storage, offset)).empty();) content += content_size(packed);
  if (content > kCatalogAllowance + kContentPerByte * offset)
    fail<FormatError>("it expands to over {} times its size, which no real one does", with_commas(kContentPerByte));
}

/// Decodes records. The first pass fills the catalog and checks every number; later passes only play the samples.
class Decoder {
 public:
  Decoder(Profile* loading, Visitor visitor) : loading_(loading), visitor_(std::move(visitor)) {}

  /// Gives the end of the last good chunk.
  uint64_t run(const recording::Storage& storage, uint64_t limit) {
    uint64_t offset = recording::kHeaderSize;
    while (offset < limit && !finished_) {
      const Bytes packed = read_chunk(storage, offset);
      if (packed.empty()) break;
      add_chunk(packed);
    }
    return offset;
  }

  void add_chunk(ByteView packed) {
    allowance_ += kCatalogPerByte * (recording::kChunkHeaderSize + packed.size());
    decode(unpack(packed));
  }

  bool finished() const { return finished_; }

 private:
  ByteView unpack(ByteView packed) {
    const uint64_t size = content_size(packed);
    content_.resize(size);
    if (ZSTD_decompress(content_.data(), size, packed.data(), packed.size()) != size)
      fail<FormatError>("a chunk is not zstd");
    return content_;
  }

  void decode(ByteView content) {
    ByteCursor in(content);
    while (!in.done()) {
      const auto tag = static_cast<Tag>(in.u8());
      if (tag == Tag::sample) {
        sample(in);
      } else if (tag == Tag::stop) {
        stop(in);
      } else if (tag == Tag::usage) {
        usage(in);
      } else if (tag == Tag::end) {
        finished_ = true;
      } else {
        entry(tag, in);
      }
    }
  }

  static uint64_t below(uint64_t number, uint64_t limit) {
    if (number >= limit) fail<FormatError>("a number is out of range");
    return number;
  }
  Id id(ByteCursor& in, Tag kind) const {
    return static_cast<Id>(below(in.varint(), counts_[static_cast<size_t>(kind)]));
  }
  static uint32_t small(ByteCursor& in) { return static_cast<uint32_t>(below(in.varint(), uint64_t{1} << 32)); }
  static Nanos length(ByteCursor& in, int64_t unit) {
    return static_cast<Nanos>(below(in.varint(), uint64_t{1} << 40)) * unit;
  }
  static int64_t advance(int64_t& value, ByteCursor& in) {
    return value = static_cast<int64_t>(
               below(static_cast<uint64_t>(value) + static_cast<uint64_t>(in.signed_varint()), uint64_t{1} << 50));
  }

  std::string text(ByteCursor& in) {
    const ByteView raw = in.sized();
    if (loading_ == nullptr) return {};
    used_ += raw.size();
    return printable(raw);
  }

  void sample(ByteCursor& in) {
    Sample sample;
    sample.tick = static_cast<uint64_t>(advance(tick_, in));
    sample.time = advance(time_, in) * recording::kTimeUnit;
    sample.thread = id(in, Tag::thread);
    sample.stack = id(in, Tag::node);
    const uint64_t flags = in.varint();
    sample.end =
        static_cast<StackEnd>(below(flags & recording::kEndMask, static_cast<uint8_t>(StackEnd::not_stopped) + 1));
    sample.running = (flags & recording::kBlocked) == 0;
    sample.reused = (flags & recording::kReused) != 0;
    sample.from_other_cpu = (flags & recording::kFromOtherCpu) != 0;
    sample.weight = static_cast<Nanos>(below(in.varint(), uint64_t{1} << 50)) * recording::kTimeUnit;
    sample.hold = length(in, recording::kHoldUnit);
    if ((flags & recording::kCounted) != 0) sample.count = below(in.varint(), uint64_t{1} << 62);
    sample.waiting_for_cpu = (flags & recording::kWaitingForCpu) != 0;
    sample.suspended = (flags & recording::kSuspended) != 0;
    if ((flags & recording::kWaitingForLock) != 0) {
      sample.lock = id(in, Tag::lock);
      sample.holder = static_cast<int>(small(in));
    }
    samples_ = below(samples_ + sample.count, uint64_t{1} << 62);
    if (sample.stack == 0 || sample.weight == 0 || sample.count == 0)
      fail<FormatError>("a sample has no stack or no weight");
    if (visitor_.sample) visitor_.sample(sample);
  }

  void stop(ByteCursor& in) {
    Stop stop;
    stop.time = advance(time_, in) * recording::kTimeUnit;
    stop.thread = static_cast<Id>(below(in.varint(), counts_[static_cast<size_t>(Tag::thread)] + 1) - 1);
    stop.cause = static_cast<StopCause>(below(in.varint(), kStopCauses));
    stop.length = length(in, recording::kHoldUnit);
    if (visitor_.stop) visitor_.stop(stop);
  }

  void usage(ByteCursor& in) {
    const Id thread = id(in, Tag::thread);
    const auto time = [&] { return static_cast<Nanos>(below(in.varint(), uint64_t{1} << 50)) * recording::kTimeUnit; };
    const Usage more{time(), time(), time()};
    if (loading_ != nullptr) loading_->usage[thread] += more;
  }

  template <typename Entry>
  void keep(std::vector<Entry> Catalog::*table, Entry entry) {
    used_ += sizeof(Entry);
    if (loading_ != nullptr) (loading_->catalog.*table).push_back(std::move(entry));
  }

  void entry(Tag tag, ByteCursor& in) {
    switch (tag) {
      case Tag::fact: fact(in); break;
      case Tag::file: keep(&Catalog::files, text(in)); break;
      case Tag::module: keep(&Catalog::modules, {text(in), text(in), in.varint() != 0}); break;
      case Tag::function: function(in); break;
      case Tag::location: location(in); break;
      case Tag::node: node(in); break;
      case Tag::thread:
        keep(&Catalog::threads, {static_cast<int>(small(in)), static_cast<int>(small(in)), text(in)});
        break;
      case Tag::lock:
        keep(&Catalog::locks, {static_cast<int>(small(in)), in.varint(), text(in),
                               static_cast<WaitKind>(below(in.varint(), names_of(WaitKind()).size()))});
        break;
      case Tag::listing: listing(in); break;
      default: fail<FormatError>("a record is of no known kind");
    }
    ++counts_[static_cast<size_t>(tag)];
    if (used_ > allowance_) fail<FormatError>("it expands to far more names and stacks than a real one");
  }

  void fact(ByteCursor& in) {
    const std::string key = text(in);
    std::vector<std::string> lines;
    for (const std::string_view line : split(in.sized(), '\n')) lines.push_back(printable(line));
    if (loading_ == nullptr) return;
    used_ += loading_->facts.all().contains(key) ? 0 : kFactCost;
    loading_->facts.store(key, join(lines, "\n"));
  }

  void function(ByteCursor& in) {
    Catalog::Function function{text(in), text(in), id(in, Tag::module), id(in, Tag::file), small(in), in.varint() != 0};
    // The first versions of pmp recorded Rust's names without demangling them.
    if (const std::optional<std::string> name = demangle_rust(function.symbol)) {
      function.name = printable(*name);
      used_ += function.name.size();
    }
    keep(&Catalog::functions, std::move(function));
  }

  void location(ByteCursor& in) {
    Catalog::Location location{id(in, Tag::module), in.varint()};
    const uint64_t flags = in.varint();
    location.scanned = (flags & recording::kScanned) != 0;
    location.starts_handler = (flags & recording::kStartsHandler) != 0;
    location.at_syscall = (flags & recording::kAtSyscall) != 0;
    location.frames.resize(below(in.varint() - 1, kMostInlined) + 1);
    for (Catalog::Frame& frame : location.frames) frame = {id(in, Tag::function), id(in, Tag::file), small(in)};
    if ((flags & recording::kNamesCall) != 0) location.call = text(in);
    used_ += location.frames.size() * sizeof(Catalog::Frame);
    keep(&Catalog::locations, std::move(location));
  }

  void listing(ByteCursor& in) {
    Catalog::Listing listing{id(in, Tag::module)};
    below(counts_[static_cast<size_t>(Tag::listing)], kMostListings);
    listing.instructions.resize(below(in.varint() - 1, kLongestListing) + 1);
    uint64_t end = 0;
    for (Catalog::Instruction& each : listing.instructions) {
      const uint64_t address =
          end + below(in.varint(), UINT64_MAX - UINT32_MAX - std::min(end, UINT64_MAX - UINT32_MAX));
      each = {address, small(in), id(in, Tag::file), small(in), text(in)};
      end = address + each.size;
    }
    used_ += listing.instructions.size() * sizeof(Catalog::Instruction);
    keep(&Catalog::listings, std::move(listing));
  }

  void node(ByteCursor& in) {
    const uint64_t count = counts_[static_cast<size_t>(Tag::node)];
    const Catalog::Node node{static_cast<Id>(below(count - in.varint(), count)), id(in, Tag::location)};
    if (loading_ != nullptr) {
      const size_t frames = loading_->catalog.locations[node.location].frames.size();
      depths_.push_back(static_cast<uint32_t>(below(depths_[node.parent] + frames, kDeepestStack)));
    }
    keep(&Catalog::nodes, node);
  }

  Profile* loading_;
  Visitor visitor_;
  Bytes content_;
  /// By tag. File 0 and node 0 exist from the start.
  std::array<uint64_t, static_cast<size_t>(Tag::listing) + 1> counts_{0, 0, 1, 0, 0, 0, 1};
  std::vector<uint32_t> depths_{0};
  uint64_t used_ = 0;
  uint64_t allowance_ = kCatalogAllowance;
  uint64_t samples_ = 0;
  int64_t tick_ = 0;
  int64_t time_ = 0;
  bool finished_ = false;
};

}  // namespace

Profile read_recording(const std::shared_ptr<const recording::Storage>& storage, const std::string& source) {
  const Bytes header = storage->read(0, recording::kHeaderSize);
  if (header.empty()) fail("{} is empty; make a recording with -o FILE.pmp", source);
  if (header.size() < recording::kHeaderSize || !header.starts_with(recording::kMagic)) {
    fail("{} is not a pmp recording; make one with -o FILE.pmp", source);
  }
  const uint64_t version = load_number(&header[recording::kMagic.size()], 4);
  if (version < 1 || version > recording::kVersion) {
    fail("{} is a recording of format version {}, and this pmp reads up to version {}; use a newer pmp", source,
         version, recording::kVersion);
  }
  Profile profile;
  profile.source = source;
  profile.format_version = version;
  const Visitor measure{[&](const Sample& sample) {
    profile.duration = std::max(profile.duration, sample.time + 1);
    profile.ticks = std::max(profile.ticks, sample.tick + 1);
  }};
  Decoder decoder(&profile, measure);
  uint64_t end = 0;
  try {
    check_expansion(*storage);
    end = decoder.run(*storage, UINT64_MAX);
  } catch (const FormatError& error) {
    fail("{} is not a valid recording: {}; record it again", source, error.what());
  }
  if (end == recording::kHeaderSize) fail("{} is damaged or ends before its first sample; record it again", source);
  profile.cut_short = !decoder.finished();
  profile.duration = std::clamp(profile.facts.number(fact::kDuration), profile.duration, kNever);
  profile.ticks = std::max(profile.ticks, profile.facts.count(fact::kTicks));
  profile.replay = [storage, end](const Visitor& visitor) { Decoder(nullptr, visitor).run(*storage, end); };
  return profile;
}

std::function<void(ByteView)> follow_recording(Profile& profile, Visitor visitor) {
  return [decoder = std::make_shared<Decoder>(&profile, std::move(visitor)), first = true](ByteView piece) mutable {
    if (!std::exchange(first, false)) decoder->add_chunk(piece.substr(recording::kChunkHeaderSize));
  };
}

}  // namespace pmp
