#include "pmp/compiler_output.h"

#include <unistd.h>

#include <cstdio>

#include "base/output_file.h"
#include "feedback/compiler_profile.h"
#include "pmp/terminal.h"
#include "report/checks/codes.h"
#include "report/formats/text_parts.h"

namespace pmp {

void write_compiler_profile(const std::string& path, const Format& format, Report& report, const SearchPaths& paths) {
  CompilerProfile profile =
      make_compiler_profile(report.summary, format == formats::kAfdo ? Compiler::gcc : Compiler::clang, paths);
  for (const Warning& warning : report.warnings) {
    if (warning.is_one_of({warning::kPhases, warning::kMixedWorkloads}))
      profile.manifest.warnings.emplace_back(warning.code.name);
  }
  for (const Warning& warning : profile.warnings) profile.manifest.warnings.emplace_back(warning.code.name);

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
