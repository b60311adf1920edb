#include "report/page/source_text.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace pmp {
namespace {

constexpr size_t kLargestSource = 8 << 20;
constexpr size_t kLongestLine = 240;

bool is_named_like_source(std::string_view path) {
  constexpr std::string_view kEndings =
      " c cc cp cpp cxx c++ C cppm ixx h hh hpp hxx h++ H inc inl ipp tcc tpp def s S asm rs go zig d m mm cu cuh ino "
      "f F f77 f90 F90 f95 f03 f08 for adb ads pas pp swift nim ml hs y yy l ll pyx ";
  const std::string_view name = base_name(path);
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return contains(path, "/include/c++/");
  return !contains(name.substr(dot), " ") && contains(kEndings, " " + std::string(name.substr(dot + 1)) + " ");
}

std::vector<std::string> candidates_for(const std::string& path, const std::vector<std::string>& directories) {
  std::vector<std::string> candidates;
  for (std::string_view end = path; !end.empty(); end = cut(end, '/').second) {
    // Nothing may lead out of the directory.
    if (end.starts_with("../") || contains(end, "/../")) continue;
    for (const std::string& directory : directories) candidates.push_back(directory + '/' + std::string(end));
  }
  candidates.push_back(path);
  return candidates;
}

std::string shown_line(std::string_view line) {
  constexpr size_t kTabStop = 4;
  std::string text;
  for (const char byte : line.substr(0, 4 * kLongestLine)) {
    if (byte == '\t') {
      text.append(kTabStop - text.size() % kTabStop, ' ');
    } else if (byte != '\r') {
      text += byte;
    }
  }
  return abbreviate(printable(text), kLongestLine);
}

}  // namespace

std::optional<SourceText> read_source(const std::string& path, const std::set<uint32_t>& wanted,
                                      const std::vector<std::string>& directories) {
  for (const std::string& candidate : candidates_for(path, directories)) {
    std::error_code missing;
    const std::string real = std::filesystem::canonical(candidate, missing).string();
    struct stat status {};
    if (missing || !is_named_like_source(real) || stat(real.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
      continue;
    const std::optional<Bytes> content = read_file(real, kLargestSource);
    if (!content) continue;
    SourceText source{{}, status.st_mtime};
    uint32_t number = 0;
    for (std::string_view rest = *content; !rest.empty(); rest = cut(rest, '\n').second) {
      if (wanted.contains(++number)) source.lines[number] = shown_line(cut(rest, '\n').first);
    }
    return source;
  }
  return std::nullopt;
}

}  // namespace pmp
