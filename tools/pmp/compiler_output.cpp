#include "pmp/compiler_output.h"

#include <unistd.h>

#include <cstdio>

#include "base/output_file.h"
#include "feedback/compiler_profile.h"
#include "pmp/terminal.h"
#include "report/formats/text_parts.h"

namespace pmp {

void write_compiler_profile(const std::string& path, const Format& format, Report& report, const SearchPaths& paths) {
  CompilerProfile profile =
      make_compiler_profile(report.summary, format.name == "afdo" ? Compiler::gcc : Compiler::clang, paths);
  for (const Warning& warning : report.warnings) {
    if (warning.code == "phases" || warning.code == "mixed-workloads")
      profile.manifest.warnings.push_back(warning.code);
  }
  for (const Warning& warning : profile.warnings) profile.manifest.warnings.push_back(warning.code);

  OutputFile file(path);
  file.write(profile.content);
  if (!is_stream(path)) {
    OutputFile manifest(Manifest::path_for(path));
    manifest.write(profile.manifest.text());
    manifest.commit();
  }
  file.commit();
  std::fputs(warning_lines(profile.warnings, style_of(STDERR_FILENO)).c_str(), stderr);
}

}  // namespace pmp
