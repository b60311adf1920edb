// The format is described in LLVM's SampleProfReader.h.

#include <fmt/format.h>

#include "feedback/sample_profile.h"

namespace pmp {
namespace {

void put_llvm_body(const InstanceCounts& instance, size_t depth, Bytes& out) {
  const auto begin = [&](LinePlace place) {
    out += fmt::format("{:{}}{}", "", depth, place.offset);
    out += place.discriminator == 0 ? ": " : fmt::format(".{}: ", place.discriminator);
  };
  for (const auto& [place, line] : instance.lines) {
    begin(place);
    out += std::to_string(line.count);
    for (const auto& [callee, count] : line.callees) out += fmt::format(" {}:{}", callee, count);
    out += '\n';
  }
  for (const auto& [call, copy] : instance.inlined) {
    begin(call.first);
    out += fmt::format("{}:{}\n", call.second, copy.total());
    put_llvm_body(copy, depth + 1, out);
  }
}

}  // namespace

Bytes write_llvm_sample(const SampleProfile& profile) {
  Bytes out;
  for (const auto& [symbol, function] : profile) {
    out += fmt::format("{}:{}:{}\n", symbol, function.total(), function.entries);
    put_llvm_body(function, 1, out);
  }
  return out;
}

}  // namespace pmp
