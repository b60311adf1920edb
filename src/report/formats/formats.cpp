#include "report/formats/formats.h"

#include "base/error.h"
#include "profile/recording_writer.h"
#include "report/model/call_graph.h"

namespace pmp {
namespace {

Bytes write_as_recording(Report& report, const Style& /*style*/) {
  Bytes bytes;
  write_recording(report.summary.profile, [&](ByteView more) { bytes.append(more); });
  return bytes;
}

Bytes write_as_callgrind(Report& report, const Style& /*style*/) {
  return write_callgrind(call_graph_of(report.summary));
}

Bytes write_as_pstats(Report& report, const Style& /*style*/) { return write_pstats(call_graph_of(report.summary)); }

std::string list_of(std::string_view Format::*field) {
  std::vector<std::string> items;
  for (const Format& format : all_formats()) {
    if (!(format.*field).empty()) items.emplace_back(format.*field);
  }
  return join(items, ", ");
}

}  // namespace

const std::vector<Format>& all_formats() {
  static const std::vector<Format> formats{
      {"table", ".txt", true, write_table},
      {"tree", "", true, write_tree},
      {"json", ".json", false, write_json},
      {"jsonl", ".jsonl", false, write_json_lines},
      {"folded", ".folded", false, write_folded},
      {"html", ".html", false, write_page},
      {"svg", ".svg", false, write_svg},
      {"pprof", ".pb.gz", false, write_pprof, true},
      {"speedscope", ".speedscope.json", false, write_speedscope},
      {"gecko", ".gecko.json", false, write_gecko},
      {"callgrind", ".callgrind", false, write_as_callgrind},
      {"pstats", ".pstats", false, write_as_pstats, true},
      {"recording", ".pmp", false, write_as_recording, true},
      {"llvm-sample", ".prof", false, nullptr},
      {"afdo", ".afdo", false, nullptr, true},
  };
  return formats;
}

const Format& format_named(std::string_view name) {
  for (const Format& format : all_formats()) {
    if (format.name == name) return format;
  }
  fail<UsageError>("-f: there is no format '{}'; choose from {}", name, list_of(&Format::name));
}

const Format& format_for_path(std::string_view path) {
  const Format* best = nullptr;
  for (const Format& format : all_formats()) {
    if (path.ends_with(format.ending) && format.ending.size() > (best == nullptr ? 0 : best->ending.size()))
      best = &format;
  }
  if (best == nullptr)
    fail<UsageError>("-o: the ending of '{}' names no format; use {}, or give -f", path, list_of(&Format::ending));
  return *best;
}

}  // namespace pmp
