#include "report/formats/profile_formats.h"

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

}  // namespace

const Writers<Report>& profile_writers() {
  static const Writers<Report> writers{
      {formats::kTable, write_table},
      {formats::kTree, write_tree},
      {formats::kJson, write_json},
      {formats::kJsonl, write_json_lines},
      {formats::kFolded, write_folded},
      {formats::kHtml, write_page},
      {formats::kSvg, write_svg},
      {formats::kPprof, write_pprof},
      {formats::kSpeedscope, write_speedscope},
      {formats::kGecko, write_gecko},
      {formats::kCallgrind, write_as_callgrind},
      {formats::kPstats, write_as_pstats},
      {formats::kRecording, write_as_recording},
      {formats::kLlvmSample, nullptr},
      {formats::kAfdo, nullptr},
  };
  return writers;
}

}  // namespace pmp
