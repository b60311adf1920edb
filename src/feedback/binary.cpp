#include "feedback/binary.h"

#include <sys/stat.h>

#include "base/text.h"
#include "image/file_cache.h"
#include "symbols/demangle.h"

namespace pmp {
namespace {

/// Spaces and colons would break LLVM's format, and no C or C++ compiler looks for a name that has them.
bool is_plain_symbol(std::string_view symbol) {
  return !symbol.empty() && !contains("#![0123456789", symbol.substr(0, 1)) && printable(symbol) == symbol &&
         symbol.find_first_of(" :") == std::string_view::npos;
}

}  // namespace

std::optional<Nanos> modified_at(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return from_timespec(status.st_mtim);
}

Binary::Binary(std::unique_ptr<Module> module)
    : module_(std::move(module)),
      rules_(*module_, *module_->head().arch),
      symbolizer_(rules_),
      built_at_(modified_at(module_->debug()->path())) {}

std::unique_ptr<Binary> Binary::of_recording(const Catalog::Module& module, const Arch& arch,
                                             const SearchPaths& paths) {
  CodeFile file;
  file.path = module.path;
  file.executable = module.executable;
  bool cached = false;
  const auto fetch = [&](const CodeFile& wanted, const std::string& build_id) {
    Fd here = Fd::open(wanted.path);
    const ElfHead head = ElfHead::parse(here.read_at(0, CodeFile::kHeadSize));
    cached = head.arch != &arch || head.build_id != build_id;
    return cached ? find_cached_file(build_id, std::nullopt) : std::move(here);
  };
  auto found = ModuleFinder(paths, fetch).find(file, {&arch, 0, {}, module.build_id});
  if (found->binary() == nullptr) return nullptr;
  auto binary = std::make_unique<Binary>(std::move(found));
  if (cached && binary->module().debug() == binary->module().binary()) binary->built_at_.reset();
  return binary;
}

std::unique_ptr<Binary> Binary::given(const SearchPaths& paths) {
  CodeFile file;
  file.path = paths.exe;
  file.executable = true;
  const auto nothing = [](const CodeFile& /*file*/, const std::string& /*build_id*/) { return Fd(); };
  const auto elf = ElfFile::open(paths.exe);
  auto found = elf ? ModuleFinder(paths, nothing).find(file, elf->head()) : nullptr;
  return found && found->debug() != nullptr ? std::make_unique<Binary>(std::move(found)) : nullptr;
}

std::vector<SourceFrame> Binary::frames_at(uint64_t address) {
  const SymbolTable::Symbol* symbol = module_->symbols().covering({address});
  if (dwarf() == nullptr) return {};
  std::vector<SourceFrame> frames = dwarf()->frames_at({address}, symbol == nullptr ? Range{} : symbol->range);
  drop_repeated_function(frames, symbol);
  // GCC gives a static C++ function no linkage name. Otherwise the debug information is right: of a constructor's two
  // symbols it has the one that is not an alias.
  if (!frames.empty() && symbol != nullptr && symbol->name.starts_with("_Z") && !frames.back().symbol.starts_with("_Z"))
    frames.back().symbol = symbol->name;
  for (SourceFrame& frame : frames) {
    frame.symbol = std::string(without_clone_suffix(frame.symbol));
    if (!is_plain_symbol(frame.symbol)) frame.symbol.clear();
  }
  return frames;
}

std::string Binary::symbol_entered_at(CodePointer target) {
  const uint64_t address = code().arch().untagged(target);
  const SymbolTable::Symbol* symbol = module_->symbols().starting_at({address});
  if (symbol != nullptr && is_part(symbol->name)) return {};
  const std::vector<SourceFrame> frames = symbol == nullptr ? std::vector<SourceFrame>() : frames_at(address);
  if (!frames.empty()) return frames.back().symbol;
  const std::string_view name = without_clone_suffix(symbol == nullptr ? code().import_at(target) : symbol->name);
  return std::string(is_plain_symbol(name) ? name : "");
}

}  // namespace pmp
