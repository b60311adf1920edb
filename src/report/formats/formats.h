#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "report/formats/style.h"

namespace pmp {

/// A kind of output, as -f names it. What is written in it may be a profile, a diff, a trace and so on.
struct Format {
  enum class Content : uint8_t {
    for_people,  ///< It has the warnings in it, and the profiled program may share standard output with it.
    text,
    binary,
  };

  std::string_view name;
  std::string_view ending;
  Content content;

  bool operator==(const Format&) const = default;
};

namespace formats {

inline constexpr Format kTable{"table", ".txt", Format::Content::for_people};
inline constexpr Format kTree{"tree", "", Format::Content::for_people};
inline constexpr Format kJson{"json", ".json", Format::Content::text};
inline constexpr Format kJsonl{"jsonl", ".jsonl", Format::Content::text};
inline constexpr Format kFolded{"folded", ".folded", Format::Content::text};
inline constexpr Format kHtml{"html", ".html", Format::Content::text};
inline constexpr Format kSvg{"svg", ".svg", Format::Content::text};
inline constexpr Format kPprof{"pprof", ".pb.gz", Format::Content::binary};
inline constexpr Format kSpeedscope{"speedscope", ".speedscope.json", Format::Content::text};
inline constexpr Format kGecko{"gecko", ".gecko.json", Format::Content::text};
inline constexpr Format kCallgrind{"callgrind", ".callgrind", Format::Content::text};
inline constexpr Format kPstats{"pstats", ".pstats", Format::Content::binary};
inline constexpr Format kRecording{"recording", ".pmp", Format::Content::binary};
inline constexpr Format kLlvmSample{"llvm-sample", ".prof", Format::Content::text};
inline constexpr Format kAfdo{"afdo", ".afdo", Format::Content::binary};

inline constexpr std::array kAll{kTable,      kTree,  kJson,      kJsonl,  kFolded,    kHtml,       kSvg, kPprof,
                                 kSpeedscope, kGecko, kCallgrind, kPstats, kRecording, kLlvmSample, kAfdo};

}  // namespace formats

/// These throw UsageError.
const Format& format_named(std::string_view name);
const Format& format_for_path(std::string_view path);

/// How one kind of report is written in one format.
template <typename Subject>
struct Writer {
  Format format;
  Bytes (*write)(Subject& subject, const Style& style);
};

/// All the formats of one kind of report. A command's -f offers exactly these.
template <typename Subject>
using Writers = std::vector<Writer<Subject>>;

template <typename Subject>
std::vector<std::string> format_names(const Writers<Subject>& writers) {
  std::vector<std::string> names;
  for (const Writer<Subject>& writer : writers) names.emplace_back(writer.format.name);
  return names;
}

/// `format` must be one of those of `writers`.
template <typename Subject>
const Writer<Subject>& writer_for(const Writers<Subject>& writers, const Format& format) {
  return *std::ranges::find(writers, format, &Writer<Subject>::format);
}

}  // namespace pmp
