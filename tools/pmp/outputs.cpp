#include "pmp/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/output_file.h"
#include "pmp/browser.h"
#include "pmp/compiler_output.h"
#include "pmp/terminal.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

bool is_for_browsers(const Format& format) { return format == formats::kHtml || format == formats::kSvg; }

}  // namespace

Outputs::Outputs(const Arguments& arguments, bool always_show) : paths_(arguments.paths) {
  const Format* given = arguments.format.empty() ? nullptr : &format_named(arguments.format);
  const Format* table = &formats::kTable;
  for (const std::string& path : arguments.outputs) {
    const bool has_no_ending = (path == "-" || path.starts_with("/dev/")) && !contains(path, ".");
    const Format* format = given;
    if (format == nullptr) format = has_no_ending ? table : &format_for_path(path);
    outputs_.push_back({descriptor_named(path) == STDOUT_FILENO ? "-" : path, format});
  }
  const bool shown =
      std::any_of(outputs_.begin(), outputs_.end(), [](const Output& output) { return output.path == "-"; });
  // With --open, -f html or -f svg is what to open, and not what to print.
  const bool opens_given = arguments.open && outputs_.empty() && given != nullptr && is_for_browsers(*given);
  if (opens_given) outputs_.push_back({path_for_page(given->ending), given});
  if (outputs_.empty() && given != nullptr) {
    outputs_.push_back({"-", given});
  } else if (outputs_.empty() || (always_show && !shown)) {
    outputs_.push_back({"-", table});
  }
  if (arguments.open) {
    const auto page = std::find_if(outputs_.begin(), outputs_.end(), [](const Output& output) {
      return is_for_browsers(*output.format) && !is_stream(output.path);
    });
    to_open_ = page != outputs_.end() ? page->path
                                      : outputs_.emplace_back(Output{path_for_page(".html"), &formats::kHtml}).path;
  }
  const std::vector<std::string>& known = arguments.known_formats;
  for (const Output& output : outputs_) {
    if (std::find(known.begin(), known.end(), output.format->name) == known.end()) {
      fail<UsageError>("pmp {} can't write {}; choose from {}", arguments.command, output.format->name,
                       join(known, ", "));
    }
    const Format& format = *output.format;
    const ViewOptions& view = arguments.report.view;
    if (view.is_by_task() && format != formats::kTable && format != formats::kJson && format != formats::kRecording) {
      fail<UsageError>("--by {} makes rows for the table and JSON, and {} has stacks; split those with --threads",
                       name_of(view.by), format.name);
    }
    if (output.path == "-" && output.format->content == Format::Content::binary && isatty(STDOUT_FILENO) != 0) {
      fail<UsageError>("the format {} is not text; give a file with -o, or a pipe", output.format->name);
    }
  }
}

void Outputs::check() const {
  for (const Output& output : outputs_) OutputFile::check(output.path);
}

bool Outputs::has_data_on_standard_output() const {
  return std::any_of(outputs_.begin(), outputs_.end(), [](const Output& output) {
    return output.path == "-" && output.format->content != Format::Content::for_people;
  });
}

std::vector<std::string> Outputs::take(const Format& format) {
  std::vector<std::string> paths;
  std::erase_if(outputs_, [&](const Output& output) {
    if (*output.format == format) paths.push_back(output.path);
    return *output.format == format;
  });
  return paths;
}

bool Outputs::write_each(const std::function<void(const Output&)>& write_one,
                         const std::vector<Warning>& warnings) const {
  bool written = true;
  bool warned = false;
  for (const Output& output : outputs_) {
    try {
      write_one(output);
      if (output.path == to_open_) open_in_browser(to_open_);
      warned |= output.path == "-" && output.format->content == Format::Content::for_people;
    } catch (const Error& error) {
      tell(error.what());
      written = false;
    }
  }
  if (!warned) std::fputs(warning_lines(warnings, style_of(STDERR_FILENO)).c_str(), stderr);
  return written;
}

Style Outputs::style_for(const std::string& path) { return path == "-" ? style_of(STDOUT_FILENO) : Style{}; }

void Outputs::save(const std::string& path, ByteView bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

bool Outputs::write(Report& report) const {
  const auto write_one = [&](const Output& output) {
    const Writer<Report>& writer = writer_for(profile_writers(), *output.format);
    if (writer.write == nullptr) {
      write_compiler_profile(output.path, *output.format, report, paths_);
    } else {
      save(output.path, writer.write(report, style_for(output.path)));
    }
  };
  return write_each(write_one, report.warnings);
}

}  // namespace pmp
