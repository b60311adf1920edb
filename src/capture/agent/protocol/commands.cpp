#include "capture/agent/protocol/commands.h"

#include <bit>
#include <concepts>

#include "base/error.h"

namespace pmp::agent {
namespace {

// Each list of fields serves for writing and for reading.

template <typename Io>
void fields(Io& io, Start& start) {
  TargetChoice& choice = start.choice;
  io(choice.pid, choice.name, choice.command, choice.keep, choice.subprocesses, choice.wait, choice.all);
  io(start.capture.wall, start.capture.threads, start.capture.once, start.capture.accept_risk);
  SamplingOptions& sampling = start.sampling;
  io(sampling.rate, sampling.max_overhead, sampling.duration, sampling.delay, sampling.max_hold, sampling.seed);
  io(start.link.lease, start.link.period, start.link.latency, start.link.byte_time);
  io(start.samples, start.paused, start.checksum);
}

template <typename Io>
void fields(Io& io, Pause& pause) {
  io(pause.paused);
}

template <typename Io>
void fields(Io& io, StackHint::Known& known) {
  io(known.range.start, known.range.end, known.for_signals);
}

template <typename Io>
void fields(Io& io, Hint& hint) {
  io(hint.tid, hint.hint.stacks, hint.hint.home.start, hint.hint.home.end, hint.hint.needs_registers);
  GoThread& go = hint.hint.go;
  io(go.current_offset, go.machine, go.system_stack.start, go.system_stack.end);
}

template <typename Io, typename Empty>
requires std::is_empty_v<Empty>
void fields(Io& /*io*/, Empty& /*empty*/) {}

struct FieldWriter {
  template <typename... Values>
  void operator()(Values&... values) {
    (write(values), ...);
  }

  void write(std::integral auto value) { put_varint(out, static_cast<uint64_t>(value)); }
  void write(double value) { write(std::bit_cast<uint64_t>(value)); }
  void write(std::string& text) { put_sized(out, text); }
  void write(StackHint::Known& known) { fields(*this, known); }
  void write(std::optional<double>& value) {
    write(value.has_value());
    if (value) write(*value);
  }
  template <typename Item>
  void write(std::vector<Item>& items) {
    write(items.size());
    for (Item& item : items) write(item);
  }

  Bytes out;
};

struct FieldReader {
  template <typename... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

  template <std::integral Integer>
  void read(Integer& value) {
    value = static_cast<Integer>(in.varint());
  }
  void read(double& value) { value = std::bit_cast<double>(in.varint()); }
  void read(std::string& text) { text = in.sized(); }
  void read(StackHint::Known& known) { fields(*this, known); }
  void read(std::optional<double>& value) {
    if (in.varint() != 0) read(value.emplace());
  }
  template <typename Item>
  void read(std::vector<Item>& items) {
    for (uint64_t left = in.varint(); left > 0; --left) read(items.emplace_back());
  }

  ByteCursor in;
};

template <size_t kIndex = 0>
Command blank_command(size_t index) {
  if (index == kIndex) return Command(std::in_place_index<kIndex>);
  if constexpr (kIndex + 1 < std::variant_size_v<Command>) return blank_command<kIndex + 1>(index);
  fail<FormatError>("there is no command {}", index);
}

}  // namespace

void put_command(Bytes& stream, const Command& command) {
  FieldWriter writer;
  writer.write(command.index());
  std::visit([&](auto each) { fields(writer, each); }, command);
  put_sized(stream, writer.out);
}

Command decode_command(ByteView message) {
  FieldReader reader{ByteCursor(message)};
  Command command = blank_command(reader.in.u8());
  std::visit([&](auto& each) { fields(reader, each); }, command);
  return command;
}

}  // namespace pmp::agent
