// A pstats file is one dictionary in Python's marshal format: (file, line, name) to its counts and callers.

#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "report/model/call_graph.h"

namespace pmp {
namespace {

class Marshal {
 public:
  void begin_dictionary() { bytes += '{'; }
  void end_dictionary() { bytes += '0'; }
  void tuple(size_t size) { tagged('(', size, 4); }
  void real(double value) { tagged('g', std::bit_cast<uint64_t>(value), 8); }
  void text(std::string_view value) {
    tagged('u', value.size(), 4);
    bytes += value;
  }
  void integer(uint64_t value) {
    if (value <= INT32_MAX) return tagged('i', value, 4);
    constexpr unsigned kDigitBits = 15;
    tagged('l', (std::bit_width(value) + kDigitBits - 1) / kDigitBits, 4);
    for (; value != 0; value >>= kDigitBits) put_number(bytes, value & 0x7fffU, 2);
  }

  Bytes bytes;

 private:
  void tagged(char tag, uint64_t value, size_t size) {
    bytes += tag;
    put_number(bytes, value, size);
  }
};

using PstatsKey = std::tuple<std::string, uint32_t, std::string>;

struct PstatsEntry {
  CallGraph::Counts counts;
  std::map<PstatsKey, CallGraph::Counts> callers;
};

void add_counts(CallGraph::Counts& sum, const CallGraph::Counts& more) {
  sum.calls += more.calls;
  sum.outermost_calls += more.outermost_calls;
  sum.self += more.self;
  sum.total += more.total;
}

}  // namespace

Bytes write_pstats(const CallGraph& graph) {
  if (graph.functions.empty()) fail("Python can't read a pstats file with no functions; profile for longer");
  std::vector<PstatsKey> keys;
  std::map<PstatsKey, PstatsEntry> entries;
  for (const CallGraph::Function& function : graph.functions) {
    keys.emplace_back(printable(function.file.empty() ? function.module : function.file), function.line,
                      printable(function.name));
    add_counts(entries[keys.back()].counts, function.counts);
  }
  for (const CallGraph::Edge& edge : graph.edges)
    add_counts(entries[keys[edge.callee]].callers[keys[edge.caller]], edge.counts);

  Marshal out;
  const auto put = [&](const PstatsKey& key, const CallGraph::Counts& counts, bool is_caller) {
    out.tuple(3);
    out.text(std::get<0>(key));
    out.integer(std::get<1>(key));
    out.text(std::get<2>(key));
    out.tuple(is_caller ? 4 : 5);
    // A caller's two counts are in the other order than a function's.
    out.integer(is_caller ? counts.calls : counts.outermost_calls);
    out.integer(is_caller ? counts.outermost_calls : counts.calls);
    out.real(counts.self.seconds);
    out.real(counts.total.seconds);
  };
  out.begin_dictionary();
  for (const auto& [key, entry] : entries) {
    put(key, entry.counts, false);
    out.begin_dictionary();
    for (const auto& [caller, counts] : entry.callers) put(caller, counts, true);
    out.end_dictionary();
  }
  out.end_dictionary();
  return std::move(out.bytes);
}

}  // namespace pmp
