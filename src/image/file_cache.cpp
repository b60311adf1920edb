#include "image/file_cache.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "image/elf_head.h"

namespace pmp {
namespace {

std::string cache_name(CachedAs kind) { return kind == CachedAs::binary ? "files" : "debug-files"; }

}  // namespace

Fd find_cached_file(const std::string& build_id, std::optional<uint64_t> size, CachedAs kind) {
  if (build_id.empty() || !from_hex(build_id)) return {};
  const std::string directory = fmt::format("{}/{}", cache_directory(cache_name(kind)), build_id);
  const std::vector<int> sizes = numbered_entries(directory);
  if (sizes.empty()) return {};
  const uint64_t wanted = size.value_or(sizes.back());
  Fd file = Fd::open(fmt::format("{}/{}", directory, wanted));
  return file.size() == wanted ? std::move(file) : Fd();
}

Fd add_cached_file(const Bytes& content, CachedAs kind) {
  std::string key = ElfHead::parse(content).build_id;
  if (key.empty()) key = fmt::format("content-{:08x}{:016x}", crc32_of(content), std::hash<Bytes>()(content));
  const std::string directory = cache_directory(cache_name(kind) + "/" + key);
  if (directory.empty()) return Fd::in_memory(content);
  try {
    const std::string path = fmt::format("{}/{}", directory, content.size());
    OutputFile file(path);
    file.write(content);
    file.commit();
    return Fd::open(path);
  } catch (const Error&) {
    return Fd::in_memory(content);  // The cache only saves time.
  }
}

}  // namespace pmp
