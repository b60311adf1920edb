#include "image/module_finder.h"

#include <fmt/format.h>
#include <lzma.h>

#include "base/text.h"
#include "image/debuginfod.h"

namespace pmp {
namespace {

/// The symbols that Fedora and Yocto keep, compressed, in a stripped file.
std::unique_ptr<ElfFile> open_mini_debug(const ElfFile& binary) {
  constexpr size_t kMaxSize = 256 << 20;
  const ByteView packed = binary.section(".gnu_debugdata");
  for (size_t size = packed.size() * 8; size != 0 && size <= kMaxSize; size *= 2) {
    Bytes content(size, '\0');
    uint64_t memory_limit = kMaxSize;
    size_t read = 0;
    size_t written = 0;
    const lzma_ret result =
        lzma_stream_buffer_decode(&memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()), &read,
                                  packed.size(), reinterpret_cast<uint8_t*>(content.data()), &written, size);
    if (result == LZMA_OK) return ElfFile::open(Fd::in_memory(ByteView(content).substr(0, written)), binary.path());
    if (result != LZMA_BUF_ERROR) break;
  }
  return nullptr;
}

std::string path_by_build_id(std::string_view root, std::string_view build_id) {
  return fmt::format("{}/.build-id/{}/{}.debug", root, build_id.substr(0, 2), build_id.substr(2));
}

/// The file name in a .gnu_debuglink section, which ends in a checksum. Empty if there is none.
std::string_view linked_name(ByteView link) { return link.size() > 4 ? base_name(cut(link, '\0').first) : ""; }

}  // namespace

ModuleFinder::File ModuleFinder::matching(File candidate, const CodeFile& file, const ElfHead& running) const {
  if (!candidate || candidate->head().could_be(running)) return candidate;
  const bool is_other_program =
      paths_.exe_is_one_of_several && candidate->path() == paths_.exe && base_name(paths_.exe) != base_name(file.path);
  if (!is_other_program) mismatch_(candidate->path(), file.path);
  return nullptr;
}

ModuleFinder::File ModuleFinder::find_binary(const CodeFile& file, const ElfHead& running) const {
  std::vector<std::string> copies;
  if (file.executable && !paths_.exe.empty()) copies.push_back(paths_.exe);
  if (!paths_.sysroot.empty()) copies.push_back(paths_.sysroot + file.path);
  for (const std::string& copy : copies) {
    File found = matching(ElfFile::open(copy), file, running);
    if (found && found->has_code()) return found;
  }
  if (file.content) return matching(ElfFile::open(file.content.duplicate(), file.root + file.path), file, running);
  File fetched = ElfFile::open(fetch_(file, running.build_id), paths_.sysroot + file.path);
  if (!fetched || fetched->head().could_be(running)) return fetched;
  mismatch_("the target's " + file.path, file.path);
  return nullptr;
}

ModuleFinder::File ModuleFinder::find_in_archive(const CodeFile& file, const ElfHead& running, uint64_t start) const {
  constexpr uint64_t kLargestLibrary = 256 << 20;
  Fd archive = file.content             ? file.content.duplicate()
               : paths_.sysroot.empty() ? Fd()
                                        : Fd::open(paths_.sysroot + file.path);
  if (!archive) archive = fetch_(file, "");  // The archive has no build ID.
  const uint64_t size = archive.size().value_or(0);
  if (size <= start) return nullptr;
  return matching(
      ElfFile::open(Fd::in_memory(archive.read_at(start, std::min(size - start, kLargestLibrary))), file.path), file,
      running);
}

std::vector<std::string> ModuleFinder::debug_roots(const CodeFile& file) const {
  std::vector<std::string> roots;
  for (const std::string& directory : paths_.debug_dirs)
    roots.insert(roots.end(), {directory, directory + "/usr/lib/debug"});
  if (!paths_.sysroot.empty()) roots.insert(roots.end(), {paths_.sysroot, paths_.sysroot + "/usr/lib/debug"});
  if (!file.root.empty()) roots.push_back(file.root + "/usr/lib/debug");
  return roots;
}

ModuleFinder::File ModuleFinder::find_by_build_id(const CodeFile& file, const std::string& build_id) const {
  if (build_id.size() < 4) return nullptr;
  std::vector<std::string> roots = debug_roots(file);
  roots.emplace_back("/usr/lib/debug");
  for (const std::string& root : roots) {
    File found = ElfFile::open(path_by_build_id(root, build_id));
    if (found && found->head().build_id == build_id) return found;
    if (found) mismatch_(found->path(), file.path);
  }
  File served = paths_.debuginfod ? ask_debuginfod(build_id) : nullptr;
  return served && served->head().build_id == build_id ? std::move(served) : nullptr;
}

ModuleFinder::File ModuleFinder::find_debug(const CodeFile& file, const ElfHead& running, const ElfFile* binary) const {
  if (file.executable && !paths_.exe.empty()) {
    File given = matching(ElfFile::open(paths_.exe), file, running);
    if (given && !given->has_code()) return given;
  }
  if (File found = find_by_build_id(file, running.build_id)) return found;

  const ByteView link = binary == nullptr ? "" : binary->section(".gnu_debuglink");
  const std::string name(base_name(file.path));
  const std::string linked(linked_name(link).empty() ? name + ".debug" : linked_name(link));
  std::vector<std::string> directories;
  if (binary != nullptr) directories.emplace_back(directory_name(binary->path()));
  for (const std::string& root : debug_roots(file)) {
    directories.insert(directories.end(), {root + std::string(directory_name(file.path)), root});
  }
  for (const std::string& directory : directories) {
    // Yocto keeps debug files in .debug; Buildroot's staging directory has unstripped copies under the same name.
    for (const std::string& entry : {linked, ".debug/" + linked, ".debug/" + name, name}) {
      const std::string path = fmt::format("{}/{}", directory, entry);
      if (binary != nullptr && path == binary->path()) continue;
      if (File found = matching_debug(ElfFile::open(path), file, running, link)) return found;
    }
  }
  return find_debug_on_target(file, running, link);
}

ModuleFinder::File ModuleFinder::matching_debug(File candidate, const CodeFile& file, const ElfHead& running,
                                                ByteView link) const {
  File found = matching(std::move(candidate), file, running);
  if (!found || (!found->has_debug_info() && !found->has_section(".symtab"))) return nullptr;
  const bool by_checksum = running.build_id.empty() && !linked_name(link).empty() && !found->has_code();
  if (!by_checksum || found->checksum() == found->head().arch->load(link.substr(link.size() - 4))) return found;
  mismatch_(found->path(), file.path);
  return nullptr;
}

ModuleFinder::File ModuleFinder::find_debug_on_target(const CodeFile& file, const ElfHead& running,
                                                      ByteView link) const {
  if (!fetch_side_file_ || !file.path.starts_with('/')) return nullptr;
  SideFile wanted{{}, running.build_id};
  if (running.build_id.size() >= 4) wanted.paths.push_back(path_by_build_id("/usr/lib/debug", running.build_id));
  if (const std::string_view name = linked_name(link); !name.empty()) {
    const std::string_view directory = directory_name(file.path);
    wanted.paths.push_back(fmt::format("{}/.debug/{}", directory, name));
    wanted.paths.push_back(fmt::format("/usr/lib/debug{}/{}", directory, name));
    if (name != base_name(file.path)) wanted.paths.push_back(fmt::format("{}/{}", directory, name));
  }
  if (wanted.paths.empty()) return nullptr;
  return matching_debug(ElfFile::open(fetch_side_file_(wanted), "the target's debug file of " + file.path), file,
                        running, link);
}

ModuleFinder::File ModuleFinder::find_supplement(const CodeFile& file, const ElfFile& debug) const {
  const auto [name, id] = cut(debug.section(".gnu_debugaltlink"), '\0');
  if (name.empty()) return nullptr;
  std::vector<std::string> paths{fmt::format("{}/{}", directory_name(debug.path()), name), std::string(name)};
  for (const std::string& root : debug_roots(file)) {
    paths.insert(paths.end(), {fmt::format("{}/{}", root, name), fmt::format("{}/{}", root, base_name(name))});
  }
  for (const std::string& path : paths) {
    File found = ElfFile::open(path);
    if (found && found->head().build_id == to_hex(id)) return found;
  }
  if (File found = find_by_build_id(file, to_hex(id))) return found;
  if (!fetch_side_file_ || !name.starts_with("/usr/lib/debug/") || climbs_up(name)) return nullptr;
  File fetched = ElfFile::open(fetch_side_file_({{std::string(name)}, to_hex(id)}), std::string(name));
  return fetched && fetched->head().build_id == to_hex(id) ? std::move(fetched) : nullptr;
}

std::unique_ptr<Module> ModuleFinder::find(const CodeFile& file, ElfHead running, uint64_t start_in_archive) const {
  Module::Files files;
  files.start_in_archive = start_in_archive;
  files.binary = start_in_archive == 0 ? find_binary(file, running) : find_in_archive(file, running, start_in_archive);
  if (files.binary) running = files.binary->head();
  if (!files.binary || !files.binary->has_debug_info()) files.debug = find_debug(file, running, files.binary.get());
  if (files.binary && !files.debug) files.mini_debug = open_mini_debug(*files.binary);
  if (const ElfFile* debug = files.debug ? files.debug.get() : files.binary.get()) {
    files.supplement = find_supplement(file, *debug);
  }
  if (!files.binary && files.debug && files.debug->has_code()) files.binary = std::move(files.debug);
  return std::make_unique<Module>(file, std::move(running), std::move(files));
}

}  // namespace pmp
