#include "pmp/exe_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "image/elf_file.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

bool is_shell(std::string_view name) {
  constexpr auto kShells = std::to_array<std::string_view>({"sh", "ash", "dash", "bash", "ksh", "mksh", "zsh", "env"});
  // Yocto has bash.bash and busybox.nosuid.
  const std::string_view stem = cut(name, '.').first;
  return stem == "busybox" || stem == "toybox" || std::ranges::count(kShells, stem) > 0;
}

}  // namespace

bool check_exe_at_start(const Arguments& arguments, const Target& target) {
  const TargetChoice& choice = arguments.choice;
  const auto running = target.executable();
  if (!running) return !arguments.paths.exe.empty();
  const ElfHead head = ElfHead::parse(running->head);
  const auto given = arguments.paths.exe.empty() ? nullptr : ElfFile::open(arguments.paths.exe);
  const std::string_view name = base_name(running->path);
  const bool is_early = !choice.command.empty() || choice.wait || choice.subprocesses;
  const bool may_come_later = given && !given->head().could_be(head) && name != base_name(arguments.paths.exe) &&
                              !arguments.capture.once &&
                              (is_shell(name) || (is_early && given->head().arch == head.arch));
  if (!may_come_later) {
    arguments.paths.check_executable(running->path, head);
    return false;
  }
  tell(fmt::format("the target runs {}, so --exe {} is kept for a program that it starts", name, arguments.paths.exe));
  return true;
}

std::optional<std::string> check_exe_at_end(const Arguments& arguments, const Target& target, const Profile& profile) {
  const auto given = ElfFile::open(arguments.paths.exe);
  const auto last = target.executable();
  if (!given || (last && given->head().could_be(ElfHead::parse(last->head)))) return std::nullopt;
  constexpr size_t kMostListed = 5;
  std::vector<std::string> others;
  for (const Catalog::Module& module : profile.catalog.modules) {
    if (!module.executable) continue;
    if (module.build_id == given->head().build_id) return std::nullopt;
    if (others.size() < kMostListed) others.emplace_back(base_name(module.path));
  }
  if (others.empty()) return std::nullopt;
  return fmt::format(
      "--exe {} does not match any program that was sampled ({}); give the same build, or leave --exe out",
      arguments.paths.exe, join(others, ", "));
}

}  // namespace pmp
