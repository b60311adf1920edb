#include "rsp/client/stub.h"

#include <algorithm>
#include <bit>

#include "base/file.h"
#include "base/text.h"
#include "rsp/client/stop_reply.h"
#include "rsp/client/stop_reports.h"

namespace pmp {
namespace {

/// For the connection and for the first reply, each. A port that is silent is thus reported within 5 s.
constexpr Nanos kGreetingTimeout = 4 * kSecond;
/// For a command, which may ask for a password first.
constexpr Nanos kLoginTimeout = 120 * kSecond;
constexpr size_t kLongestPacket = 128 << 10;

/// A sampler must not ask for forks, as gdbserver would hold both processes at each.
constexpr std::string_view kSamplingFeatures = "multiprocess+;exec-events+";
constexpr std::string_view kTracingFeatures = "multiprocess+;swbreak+;fork-events+;vfork-events+;exec-events+";

/// Without xmlRegisters an x86 gdbserver leaves the AVX registers alone, and is a little quicker. But it then writes
/// the others back with PTRACE_SETFPREGS at each resume, which in some kernels from 5.14 to 5.16 sets them to zero.
std::string greeting_with(std::string_view features, bool with_avx) {
  return fmt::format("qSupported:{}{}", features, with_avx ? ";xmlRegisters=i386" : "");
}

/// Before version 14, gdbserver takes the AVX-512 registers to be saved where Intel's CPUs save them. On AMD's it then
/// clears zmm16 to zmm19 at each resume, and glibc copies memory through those.
bool gdbserver_would_damage_avx(HostFiles& files) {
  constexpr size_t kFirstCpu = 4096;
  const Bytes cpus = files.read_start_now("/proc/cpuinfo", kFirstCpu);
  return contains(cpus, " avx512f") && !contains(cpus, "GenuineIntel");
}

}  // namespace

Stub::Stub(const RemoteOptions& options)
    : options_(options),
      link_(options.connect(options.address, now() + kGreetingTimeout, options.transport), kGreetingTimeout,
            options.trace_packets ? options.print : nullptr),
      greeting_(greeting_with(kSamplingFeatures, with_avx_)) {
  link_.on_event([this](const Reply& event) { take_event(event); });
  take_features(greet());
  // No request gives gdbserver's version, but 14 is the first with packets of 128 KiB.
  const bool is_old_gdbserver = offers("QProgramSignals+") && packet_size_ < kLongestPacket;
  link_.set_timeout(options.timeout);
  if (link_.traits().spawned) connected_at_ = now();
  // Without acknowledgements a stub carries out damaged requests. A probe on USB only looks like a serial line.
  const bool usb = contains(options.address, "ttyACM") || contains(read_link(options.address), "ttyACM");
  if (offers("QStartNoAckMode+") && (!link_.traits().noisy || usb) && link_.call("QStartNoAckMode").ok()) {
    link_.stop_acknowledging();
  }
  if (!offers("QStartNoAckMode+") && !offers("QNonStop+")) {
    const Bytes flags = link_.call("qqemu.sstep").data;
    if (flags.starts_with("0x")) step_flags_ = parse_integer<uint32_t>(flags.substr(2), 16);
    // A whole machine's stub waits for no acknowledgement, and one that came late would stop it.
    if (is_emulator() && !serves_a_process()) link_.stop_acknowledging();
  }
  // The longer a packet, the likelier it is to be damaged, and the longer a resume waits behind it.
  constexpr size_t kLongestOnNoisyLine = 1024;
  if (link_.in_lockstep() && (link_.traits().noisy || has_non_stop())) {
    packet_size_ = std::min(packet_size_, kLongestOnNoisyLine);
  }
  // gdbserver does not check the length, and a longer one would overrun its buffer.
  longest_read_ = (packet_size_ - 1) / 2 & ~uint64_t{15};
  files_.emplace(link_, packet_size_);
  // Before any request that makes it read the registers. Later versions can crash if the greeting changes so.
  if (is_old_gdbserver && gdbserver_would_damage_avx(*files_)) {
    with_avx_ = false;
    greeting_ = greeting_with(kSamplingFeatures, with_avx_);
    link_.call(greeting_);
  }
}

Bytes Stub::greet() {
  const std::string& address = options_.address;
  const Transport::Traits& line = link_.traits();
  if (line.spawned) link_.set_timeout(kLoginTimeout);
  try {
    // OpenOCD waits for this, and a gdbserver on a serial line may still wait for it from an earlier client.
    link_.send_byte('+');
    const Reply features = link_.call(greeting_);
    return features.failed() && link_.call("vCont;t").ok() ? greet_once_stopped() : features.data;
  } catch (const LinkError& error) {
    const char* cure = "check the port, and that no other debugger is connected";
    if (line.noisy) cure = "check --baud, and that the stub runs on the other end, with no login prompt beside it";
    if (line.spawned) cure = "check the command";
    if (address.starts_with("ssh://")) cure = "check that ssh can log in there, and finds gdbserver";
    if (!link_.noise().empty()) {
      fail<LinkError>("{} does not speak the GDB remote protocol (it said \"{}\"); {}", address,
                      printable(trim(cut(link_.noise(), '\n').first)), cure);
    }
    fail<LinkError>("{} did not answer as a debugger stub ({}); {}", address, error.what(), cure);
  }
}

/// On x86, gdbserver 16 refuses the greeting while a thread runs that an earlier client has left with it. The session
/// finds the threads stopped, as after gdbserver --attach.
Bytes Stub::greet_once_stopped() {
  for (const Nanos deadline = now() + kGreetingTimeout; now() < deadline;) {
    if (const Reply features = link_.call(greeting_); !features.failed()) return features.data;
  }
  discard_stop_reports(link_);
  link_.call("vCont;c");
  fail<LinkError>("a thread of its program does not stop");
}

void Stub::take_features(ByteView list) {
  constexpr size_t kMostFeatures = 256;
  constexpr size_t kUsualPacket = 400;  // What gdb assumes.
  packet_size_ = kUsualPacket;
  for (const std::string_view feature : split(list, ';')) {
    if (feature.starts_with("PacketSize=")) {
      packet_size_ = parse_integer<uint32_t>(cut(feature, '=').second, 16).value_or(kUsualPacket);
    }
    if (features_.size() < kMostFeatures) features_.emplace(feature);
  }
  // lldb-server may give it in decimal, and then has 128 KiB.
  packet_size_ = std::clamp<size_t>(packet_size_, 64, kLongestPacket);
}

void Stub::ask_to_stay(Stay stay) {
  link_.call("!");
  stay_ = stay;
}

bool Stub::was_started_to_stay() {
  const Bytes command = files_->read_now("/proc/self/cmdline");
  return std::ranges::count(split(command, '\0'), "--multi") > 0;
}

void Stub::end_if_kept() {
  if (stay_ != Stay::until_asked_to_end) return;
  stay_ = Stay::no;
  link_.call("qRcmd," + to_hex("exit"));
}

bool Stub::enable_trace_events() {
  if (!has_non_stop()) return false;
  greeting_ = greeting_with(kTracingFeatures, with_avx_);
  const Bytes offered = ";" + link_.call(greeting_).data;
  const std::vector<std::string_view> needed = split(kTracingFeatures, ';');
  return std::all_of(needed.begin(), needed.end(),
                     [&](std::string_view feature) { return contains(offered, fmt::format(";{}", feature)); });
}

std::string Stub::name() const {
  if (is_emulator()) return "QEMU";
  if (has_native_signals()) return "lldb-server";
  if (is_pyocd()) return "pyOCD";
  if (offers("QProgramSignals+") || (serves_a_process() && offers("QPassSignals+"))) return "gdbserver";
  return "a debug probe or simulator";
}

void Stub::take_event(const Reply& event) {
  constexpr size_t kMostOutput = 64 << 10;
  if (!event.data.starts_with('O') || event.ok()) return on_event_ ? on_event_(event) : void();
  if (console_ && console_->size() < kMostOutput) *console_ += from_hex(event.data.substr(1)).value_or("");
}

void Stub::run_monitor_commands() {
  for (const std::string& command : options_.monitor) {
    if (2 * command.size() + 16 > packet_size_) fail("--monitor '{}' is too long for this stub; split it", command);
    console_.emplace();
    const Reply reply = link_.call("qRcmd," + to_hex(command));
    const Bytes output = *console_ + (reply.failed() ? "" : from_hex(reply.data).value_or(""));
    console_.reset();
    for (const std::string_view line : split(output, '\n')) {
      if (options_.print && !trim(line).empty()) options_.print("monitor: " + printable(trim(line)));
    }
    if (reply.failed()) {
      fail("the stub {} --monitor '{}'; try it in gdb, with monitor help",
           reply.data.empty() ? "does not know" : "refused", command);
    }
  }
}

Bytes Stub::read_object(const std::string& object, const std::string& annex) {
  constexpr size_t kLargestObject = 4 << 20;
  Bytes content;
  for (int requests = 0; content.size() < kLargestObject && requests < 4096; ++requests) {
    const Reply reply =
        link_.call(fmt::format("qXfer:{}:read:{}:{:x},{:x}", object, annex, content.size(), files_->chunk_size()));
    if (reply.damaged) continue;
    if (reply.failed()) return {};
    content += unescape_binary(ByteView(reply.data).substr(1));
    if (reply.data[0] != 'm' || reply.data.size() == 1) return content;
  }
  fail("the stub's XML ({}) has no end within 4 MiB or 4,096 pieces; check that it works with gdb", object);
}

Description Stub::describe(const Arch* expected) {
  if (!offers("qXfer:features:read+") && expected != nullptr) return Description::usual(*expected);
  return Description::load([this](const std::string& name) { return read_object("features", name); }, expected);
}

void Stub::read_memory(Range range, const std::function<void(MemoryCopy)>& done, const Link::OnReply& each) {
  const auto copy = std::make_shared<MemoryCopy>(MemoryCopy{range.start, {}});
  if (range.empty()) return done(*copy);
  // In hex, runs of zeros shrink further than in binary, and stacks of 64-bit words are full of them.
  const uint64_t step = longest_read_;
  for (uint64_t offset = 0; offset < range.size(); offset += step) {
    const uint64_t size = std::min(step, range.size() - offset);
    const bool last = offset + size == range.size();
    link_.send(fmt::format("m{:x},{:x}", range.start + offset, size),
               [this, copy, offset, size, each, done = last ? done : nullptr](const Reply& reply) {
                 if (each) each(reply);
                 // st-util reads no more than a page of flash. For a process, less means that its memory ends.
                 constexpr uint64_t kSmallestPage = 64;
                 const uint64_t given = reply.data.size() / 2;
                 if (!serves_a_process() && !reply.failed() && given >= kSmallestPage && given < size)
                   longest_read_ = std::min(longest_read_, std::bit_floor(given));
                 if (copy->bytes.size() == offset && !reply.failed()) {
                   copy->bytes += from_hex(ByteView(reply.data).substr(0, 2 * size)).value_or("");
                 }
                 if (done) done(std::move(*copy));
               });
  }
}

std::vector<std::string> Stub::list_threads(size_t most) {
  std::vector<std::string> ids;
  size_t listed = 0;
  for (Reply part = link_.call("qfThreadInfo"); part.data.starts_with('m'); part = link_.call("qsThreadInfo")) {
    const std::vector<std::string_view> some = split(ByteView(part.data).substr(1), ',');
    listed += std::max<size_t>(some.size(), 1);
    if (listed > most) {
      fail("the stub lists over {} threads, which is more than pmp takes; check its set-up for the RTOS",
           with_commas(most));
    }
    for (const std::string_view id : some) {
      if (is_thread_id(id)) ids.emplace_back(id);
    }
  }
  return ids;
}

}  // namespace pmp
