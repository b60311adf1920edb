#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "image/module.h"
#include "image/search_paths.h"
#include "memory/side_file.h"

namespace pmp {

/// Finds the binary and the debug files of a module. It never takes a file of another build.
class ModuleFinder {
 public:
  /// Brings a file from the target, if it can.
  using Fetch = std::function<Fd(const CodeFile&, const std::string& build_id)>;
  /// Told of each file that was passed over because it is another build of `module`.
  using Mismatch = std::function<void(const std::string& file, const std::string& module)>;

  ModuleFinder(
      SearchPaths paths, Fetch fetch, Mismatch mismatch = [](const std::string&, const std::string&) {},
      FetchSideFile fetch_side_file = nullptr)
      : paths_(std::move(paths)),
        fetch_(std::move(fetch)),
        mismatch_(std::move(mismatch)),
        fetch_side_file_(std::move(fetch_side_file)) {}

  /// `running` is what is known of the build that ran.
  std::unique_ptr<Module> find(const CodeFile& file, ElfHead running, uint64_t start_in_archive = 0) const;

 private:
  using File = std::unique_ptr<ElfFile>;

  File matching(File candidate, const CodeFile& file, const ElfHead& running) const;
  File find_binary(const CodeFile& file, const ElfHead& running) const;
  File find_in_archive(const CodeFile& file, const ElfHead& running, uint64_t start) const;
  File find_debug(const CodeFile& file, const ElfHead& running, const ElfFile* binary) const;
  File find_debug_on_target(const CodeFile& file, const ElfHead& running, ByteView link) const;
  /// `link` is the binary's .gnu_debuglink section.
  File matching_debug(File candidate, const CodeFile& file, const ElfHead& running, ByteView link) const;
  File find_by_build_id(const CodeFile& file, const std::string& build_id) const;
  File find_supplement(const CodeFile& file, const ElfFile& debug) const;
  std::vector<std::string> debug_roots(const CodeFile& file) const;

  SearchPaths paths_;
  Fetch fetch_;
  Mismatch mismatch_;
  FetchSideFile fetch_side_file_;
};

}  // namespace pmp
