#include "fuzz/parsers.h"

#include <dwarf.h>
#include <zstd.h>

#include "base/checksum.h"
#include "base/text.h"
#include "capture/agent/protocol/report_encoder.h"
#include "capture/agent/report_decoder.h"
#include "feedback/manifest.h"
#include "fuzz/bare_module.h"
#include "fuzz/made_up_run.h"
#include "fuzz/made_up_snapshots.h"
#include "linux/proc_text.h"
#include "profile/gzip.h"
#include "profile/import/import.h"
#include "profile/recording_format.h"
#include "report/formats/profile_formats.h"
#include "rsp/client/description.h"
#include "rsp/client/signal_info.h"
#include "rsp/client/stop_reply.h"
#include "unwind/exidx.h"
#include "unwind/expression.h"

namespace pmp {
namespace {

uint8_t take_byte(ByteView& input) {
  if (input.empty()) return 0;
  const auto byte = static_cast<uint8_t>(input[0]);
  input.remove_prefix(1);
  return byte;
}

const Arch& take_arch(ByteView& input) { return *all_archs()[take_byte(input) % all_archs().size()]; }

void read_payload(const Bytes& payload) {
  if (const auto stop = StopReply::parse(payload)) gdb_signal::to_linux(stop->signal);
  ThreadId::parse(payload);
  SignalInfo({payload}).has_no_sender();
  from_hex(payload);
  printable(unescape_binary(payload));
}

void read_packets(ByteView input) {
  read_payload(Bytes(input));
  const size_t piece = take_byte(input) + size_t{1};
  PacketReader reader;
  if (piece % 2 == 0) reader.report_acknowledgements();
  for (size_t at = 0; at < input.size(); at += piece) {
    reader.feed(input.substr(at, piece));
    while (const auto packet = reader.next()) read_payload(packet->payload);
  }
}

std::vector<Bytes> packet_seeds() {
  return {"T0506:0100;07:c0db63ea;thread:p18ee.18ef;core:1;", "W00;process:1", "X0b", "T05exec:2f62696e;thread:p1.1;",
          "\x03+" + frame_packet("T0b0d:0*\"f0;thread:01;") + "%Stop:T00#b8" + frame_packet("l}]}\x03")};
}

/// What comes after a zero byte is every included file, and the block of registers.
void read_description(ByteView input) {
  const ByteView first = cut(input, '\0').first;
  const ByteView rest = cut(input, '\0').second;
  if (!rest.empty() && rest[0] == 'm') ram_in_memory_map(first);
  if (!rest.empty() && rest[0] == 't') threads_in_list(first);
  if (!rest.empty() && rest[0] == 'p') threads_in_table(first);
  const Description description =
      Description::load([&](const std::string& name) { return Bytes(name == "target.xml" ? first : rest); });
  description.layout.decode(rest);
}

std::vector<Bytes> description_seeds() {
  using namespace std::string_literals;
  Bytes registers;
  for (const std::string_view name : split("r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr pc", ' '))
    registers += fmt::format("<reg name='{}' bitsize='32'/>", name);
  return {
      "<target><architecture>arm</architecture><xi:include href='a.xml'/></target>\0<feature name='org.gnu.gdb.arm.core'>"s +
          registers + "<reg name='cpsr' bitsize='32' regnum='25'/></feature>",
      "<memory-map><memory type='ram' start='0x20000000' length='0x1000'/><memory type='flash' start='0' length='9'/></memory-map>\0m"s,
      "<threads><thread id='p1.2' name='idle'>Name: idle</thread></threads>\0t"s,
      "<osdata type='threads'><item><column name='pid'>4</column><column name='tid'>5</column></item></osdata>\0p"s};
}

void read_proc_text(ByteView input) {
  if (const auto stat = TaskStat::parse(input)) describe_wait_status(stat->wait_status.value_or(0));
  SchedStat::parse(input);
  Sleep::parse(input);
  pending_signals(input);
  const MemoryMap map = MemoryMap::parse(input);
  for (const Mapping& mapping : map.mappings) {
    map.find(mapping.range.start);
    if (mapping.has_code_file()) map.head_of(mapping);
  }
}

std::vector<Bytes> proc_text_seeds() {
  Bytes stat = "412 (a) b) R 1";
  for (int field = 5; field <= 52; ++field) stat += fmt::format(" {}", field);
  const Bytes maps =
      "1000-2000 r--p 00000000 fe:00 77 /bin/app\n2000-5000 r-xp 00001000 fe:00 77 /bin/app (deleted)\n7000-8000 r-xp "
      "0 00:00 0 [vdso]\n";
  return {stat, maps, "162983552 4689551 240\n", "232 0x3 0x7ffd0 0x1 0xffffffff 0x0 0x0 0x7ffd9 0x7f12a\n",
          "SigPnd:\t0040000\nShdPnd:\t0\n"};
}

void read_exidx(ByteView input) { translate_exidx(input); }

std::vector<Bytes> exidx_seeds() { return {"\x02\x84\x80\xb0", "\x97\x41\xa9\xb1\x08", "\xb2\x81\x01\xc9\x84\xab"}; }

/// libdw has cut an expression into operations by the time that pmp sees it. Here they have 17 bytes each.
void read_expression(ByteView input) {
  const Arch& arch = take_arch(input);
  const std::vector<MemoryCopy> stack{{0x1000, Bytes(input)}};
  Registers registers;
  registers.set(arch.sp, 0x1000);
  registers.pc = 0x40b;
  Expression expression;
  for (; input.size() >= 17; input.remove_prefix(17))
    expression.push_back({static_cast<uint8_t>(input[0]), load_number(&input[1], 8), load_number(&input[9], 8)});
  evaluate(expression, arch, registers, 0x1010, StackMemory(stack, arch.word_size, arch.byte_order));
}

std::vector<Bytes> expression_seeds() {
  Bytes seed(1, '\0');
  for (const int code : {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
                         DW_OP_shl, DW_OP_plus, DW_OP_deref}) {
    put_number(seed, static_cast<uint64_t>(code), 1);
    put_number(seed, 8, 8);
    put_number(seed, 0, 8);
  }
  return {seed};
}

void read_instructions(ByteView input) {
  const Arch& arch = take_arch(input);
  const CodePointer pointer = BareModule::kText + take_byte(input);
  BareModule module(arch, input);
  ModuleRules& rules = module.rules();
  for (const bool in_call : {false, true}) {
    rules.table_rule({pointer, in_call});
    rules.derived_rules({pointer, in_call});
  }
  rules.code().call_before(pointer);
  rules.made_up_return_rule(pointer);
  rules.is_at_syscall(pointer);
  rules.is_asleep_at(pointer);
  rules.never_returns({pointer, false});
}

std::vector<Bytes> instruction_seeds() {
  const auto seed = [](const Arch& arch, int offset, std::string_view hex) {
    const auto index = std::find(all_archs().begin(), all_archs().end(), &arch) - all_archs().begin();
    return Bytes{static_cast<char>(index), static_cast<char>(offset)} + from_hex(hex).value();
  };
  // A prologue, a call, a branch and an epilogue for each instruction set.
  const std::string_view thumb = "10b582b0fff7fcff00b108bf002002b010bd";
  return {seed(arch_x86_64(), 13, "554889e54883ec10e8f3ffffff85c07402ffe0c9c3"),
          seed(arch_i386(), 9, "555383ec14e8f6ffffff83c4145b5dc20400"),
          seed(arch_armhf(), 9, thumb),
          seed(arch_cortex_m(), 9, thumb),
          seed(arch_armhf(), 12, "10402de908d04de2fcffffeb000050e308d08de21080bde8"),
          seed(arch_aarch64(), 12, "fd7bbea9fd030091feffff97400000b400001fd6fd7bc2a8c0035fd6"),
          seed(arch_riscv64(), 8, "411106e4eff0dfff01c1a26041018280"),
          seed(arch_riscv32(), 8, "411106c6eff0dfff01c1b24041018280")};
}

/// `choice` picks the view and the format.
Bytes report_on(const Profile& profile, size_t choice) {
  ReportOptions options;
  options.view.by = static_cast<ViewOptions::By>(choice / 64);
  options.view.split_threads = options.inverted = options.phases = options.histogram = (choice & 32) != 0;
  options.no_source = true;
  Report report(profile, options);
  const Writer<Report>& writer = profile_writers()[choice % 32 % profile_writers().size()];
  return writer.write == nullptr ? "" : writer.write(report, {});
}

/// A whole file, or the content of one chunk, which gets the compression and the checksum that a fuzzer can't guess.
void read_made_up_recording(ByteView input) {
  const size_t choice = take_byte(input);
  Bytes file(input);
  if (!input.starts_with(recording::kMagic)) {
    Bytes packed(ZSTD_compressBound(input.size()), '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), input.data(), input.size(), 1));
    file = recording::kMagic;
    for (const uint64_t number : std::array<uint64_t, 3>{recording::kVersion, packed.size(), crc32_of(packed)})
      put_number(file, number, 4);
    file += packed;
  }
  report_on(read_bytes_as_recording(file), choice);
}

std::vector<Bytes> recording_seeds() {
  const Bytes file = MadeUpRun(1, 6).recording;
  const ByteView packed = ByteView(file).substr(recording::kHeaderSize + recording::kChunkHeaderSize);
  Bytes chunk(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
  ZSTD_decompress(chunk.data(), chunk.size(), packed.data(),
                  ZSTD_findFrameCompressedSize(packed.data(), packed.size()));
  std::vector<Bytes> seeds{'\0' + file};
  for (size_t format = 0; format < profile_writers().size(); ++format)
    seeds.push_back(static_cast<char>(format) + chunk);
  return seeds;
}

void read_import(ByteView input) {
  const size_t choice = take_byte(input);
  report_on(import_profile(input, "input"), choice);
}

std::vector<Bytes> import_seeds() {
  const Profile profile = read_bytes_as_recording(MadeUpRun(2, 4).recording);
  Report report(profile, {});
  const Bytes pprof = writer_for(profile_writers(), format_named("pprof")).write(report, {});
  const Bytes from_gdb =
      "\x05Thread 2 (Thread 0x7f (LWP 9) \"worker\"):\n#0  0x0000555 in work (n=1) at a.c:3\n#1  <signal handler "
      "called>\n"
      "#2  0x7f00 in ?? () from /lib/libc.so.6\n\n#0  main () at a.c:9\n";
  return {"\x01main;work 12\r\nmain;work;leaf_[i] 3.5\n# note\n", "\x02" + pprof, "\x04" + gunzip(pprof, 1 << 20),
          from_gdb, "\x06PID 9 - process\nTID 9:\n#0  0x00007f0 work\n#1  0x00005500 main\n"};
}

void read_manifest(ByteView input) { Manifest::parse(input).text(); }

std::vector<Bytes> manifest_seeds() {
  Manifest manifest{"afdo", "00ff", "armhf", {"note"}, {{"app", "ab"}}};
  manifest.functions.push_back({"work", "work", "app", "a.c", 3, 40, {5, "ee", {{1, 2}}}});
  return {manifest.text()};
}

void read_agent_stream(ByteView input) {
  constexpr size_t kMostQueued = 16 << 20;
  CaptureQueue queue(UINT64_MAX, kMostQueued);
  agent::ChannelHeader::decode(input.substr(0, agent::ChannelHeader::kSize));
  agent::ReportDecoder(queue, 1, {}).feed(input);
}

std::vector<Bytes> agent_stream_seeds() {
  agent::ReportEncoder encoder;
  const std::vector<Snapshot> snapshots = made_up_snapshots(1, 20);
  encoder.add_opened(snapshots[0].arch, snapshots[0].map->mappings[0].file);
  for (const Snapshot& snapshot : snapshots) encoder.add(snapshot);
  encoder.add(Hold{StopCause::sample, 7, 1000, 2000, "main", 7});
  Facts facts;
  for (const NumberFact each : {fact::kLost, fact::kDuration, fact::kTicks}) facts.set(each, 3);
  facts.include(fact::kRealTime, "control");
  encoder.add(facts);
  encoder.add(agent::AgentStatus::finished);
  return {encoder.take()};
}

constexpr std::array kParsers{
    Parser{"packets", read_packets, packet_seeds},
    Parser{"descriptions", read_description, description_seeds},
    Parser{"proc", read_proc_text, proc_text_seeds},
    Parser{"exidx", read_exidx, exidx_seeds},
    Parser{"expressions", read_expression, expression_seeds},
    Parser{"instructions", read_instructions, instruction_seeds},
    Parser{"recordings", read_made_up_recording, recording_seeds},
    Parser{"imports", read_import, import_seeds},
    Parser{"manifests", read_manifest, manifest_seeds},
    Parser{"agent", read_agent_stream, agent_stream_seeds},
};

}  // namespace

bool Parser::accepts(ByteView input) const {
  try {
    read(input);
  } catch (const Error&) {
    return false;
  }
  return true;
}

std::span<const Parser> all_parsers() { return kParsers; }

const Parser& parser_named(std::string_view name) {
  for (const Parser& parser : kParsers) {
    if (parser.name == name) return parser;
  }
  fail("there is no parser '{}'", name);
}

}  // namespace pmp
