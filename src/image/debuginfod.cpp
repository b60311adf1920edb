#include "image/debuginfod.h"

#include <dlfcn.h>

namespace pmp {
namespace {

/// Loaded on demand, as libdw does it: the client brings libcurl and its thirty libraries.
void* debuginfod_library() { return dlopen("libdebuginfod.so.1", RTLD_NOW); }

}  // namespace

bool can_ask_debuginfod() { return debuginfod_library() != nullptr; }

std::unique_ptr<ElfFile> ask_debuginfod(const std::string& build_id) {
  void* library = debuginfod_library();
  if (library == nullptr) return nullptr;
  const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
  const auto find =
      reinterpret_cast<int (*)(void*, const char*, int, char**)>(dlsym(library, "debuginfod_find_debuginfo"));
  void* client = begin != nullptr && end != nullptr && find != nullptr ? begin() : nullptr;
  if (client == nullptr) return nullptr;
  Fd fd(find(client, build_id.c_str(), 0, nullptr));
  end(client);
  return ElfFile::open(std::move(fd), "debuginfod's file for " + build_id);
}

}  // namespace pmp
