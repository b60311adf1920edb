#include "pmp/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/error.h"
#include "base/output_file.h"
#include "pmp/browser.h"
#include "pmp/compiler_output.h"
#include "pmp/terminal.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

Style style_for(const std::string& path) { return path == "-" ? style_of(STDOUT_FILENO) : Style{}; }

bool is_for_browsers(const Format& format) { return format.name == "html" || format.name == "svg"; }

void save(const std::string& path, ByteView bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace

Outputs::Outputs(const Arguments& arguments, bool always_show) : paths_(arguments.paths) {
  const Format* given = arguments.format.empty() ? nullptr : &format_named(arguments.format);
  const Format* table = &format_named("table");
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
    to_open_ = page != outputs_.end()
                   ? page->path
                   : outputs_.emplace_back(Output{path_for_page(".html"), &format_named("html")}).path;
  }
  const std::vector<std::string>& known = arguments.known_formats;
  for (const Output& output : outputs_) {
    if (std::find(known.begin(), known.end(), output.format->name) == known.end()) {
      fail<UsageError>("pmp {} can't write {}; choose from {}", arguments.command, output.format->name,
                       join(known, ", "));
    }
    if (output.path == "-" && output.format->binary && isatty(STDOUT_FILENO) != 0) {
      fail<UsageError>("the format {} is not text; give a file with -o, or a pipe", output.format->name);
    }
  }
}

void Outputs::check() const {
  for (const Output& output : outputs_) OutputFile::check(output.path);
}

bool Outputs::has_data_on_standard_output() const {
  return std::any_of(outputs_.begin(), outputs_.end(),
                     [](const Output& output) { return output.path == "-" && !output.format->for_reading; });
}

std::vector<std::string> Outputs::take(std::string_view format) {
  std::vector<std::string> paths;
  std::erase_if(outputs_, [&](const Output& output) {
    if (output.format->name == format) paths.push_back(output.path);
    return output.format->name == format;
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
      warned |= output.path == "-" && output.format->for_reading;
    } catch (const Error& error) {
      tell(error.what());
      written = false;
    }
  }
  if (!warned) std::fputs(warning_lines(warnings, style_of(STDERR_FILENO)).c_str(), stderr);
  return written;
}

bool Outputs::write(const std::function<Bytes(const Format&, const Style&)>& render,
                    const std::vector<Warning>& warnings) const {
  return write_each([&](const Output& output) { save(output.path, render(*output.format, style_for(output.path))); },
                    warnings);
}

bool Outputs::write(Report& report) const {
  const auto write_one = [&](const Output& output) {
    if (output.format->write == nullptr) {
      write_compiler_profile(output.path, *output.format, report, paths_);
    } else {
      save(output.path, output.format->write(report, style_for(output.path)));
    }
  };
  return write_each(write_one, report.warnings);
}

}  // namespace pmp
