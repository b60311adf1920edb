#include "pmp/settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "pmp/suggestion.h"
#include "pmp/terminal.h"

namespace pmp {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLargestSettings = 64 << 10;
/// The only setting that is not about a board.
constexpr const char* kOwnCodeKey = "own-code";

struct SettingsFile {
  fs::path path;
  /// Otherwise it is a project's, and may have come with a download.
  bool users_own;
};

struct Setting {
  std::string key;
  std::string value;
  std::string place;  ///< "FILE:LINE"
};

const std::vector<std::string>& setting_keys() {
  static const std::vector<std::string> keys{"address", "name", "arch",    "baud",      "stop",       "agent-dir",
                                             "timeout", "exe",  "sysroot", "debug-dir", "source-dir", kOwnCodeKey};
  return keys;
}

std::optional<SettingsFile> find_settings() {
  std::error_code ignored;
  for (fs::path directory = fs::current_path(ignored); directory.has_relative_path();
       directory = directory.parent_path()) {
    struct stat status {};
    // Anyone can leave a file in /tmp.
    if (stat((directory / "pmp.conf").c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0))
      return SettingsFile{directory / "pmp.conf", false};
  }
  const fs::path base = environment("XDG_CONFIG_HOME", environment("HOME") + "/.config");
  if (fs::exists(base / "pmp/pmp.conf", ignored)) return SettingsFile{base / "pmp/pmp.conf", true};
  return std::nullopt;
}

std::string resolved(const SettingsFile& file, const Setting& setting) {
  const std::string& value = setting.value;
  if (setting.key == "address" && value.starts_with('|') && !file.users_own) {
    fail<UsageError>(
        "{}: a project's file may not start a command; give that address on the command line, or in "
        "~/.config/pmp/pmp.conf",
        setting.place);
  }
  if (setting.key == "agent-dir" ||
      (setting.key != "exe" && setting.key != "sysroot" && !setting.key.ends_with("-dir")))
    return value;
  return value.starts_with("~/") ? environment("HOME") + value.substr(1) : (file.path.parent_path() / value).string();
}

std::vector<Setting> read_settings(const SettingsFile& file, bool for_board) {
  const auto bytes = read_file(file.path, kLargestSettings);
  if (!bytes && !for_board) return {};
  if (!bytes) fail<UsageError>("cannot read {}; it must be a text file of at most 64 KiB", file.path.string());
  std::vector<Setting> settings;
  const std::string text = from_utf16(*bytes).value_or(*bytes);
  for (Lines lines(text); lines.next();) {
    if (lines.text().starts_with('#')) continue;
    auto [key, value] = cut(lines.text(), '=');
    if (!for_board && trim(key) != kOwnCodeKey) continue;
    value = trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
    if (value.size() > 1 && value.front() == value.back() && contains("\"'", value.substr(0, 1)))
      value = value.substr(1, value.size() - 2);
    Setting setting{std::string(trim(key)), std::string(value),
                    fmt::format("{}:{}", file.path.string(), lines.number())};
    if (value.empty()) fail<UsageError>("{}: write KEY = VALUE, as in address = board:2345", setting.place);
    if (std::count(setting_keys().begin(), setting_keys().end(), setting.key) == 0) {
      fail<UsageError>("{}: there is no setting '{}'; {}the settings are {}", setting.place, setting.key,
                       suggestion(setting.key, setting_keys()), join(setting_keys(), ", "));
    }
    setting.value = resolved(file, setting);
    settings.push_back(std::move(setting));
  }
  return settings;
}

Option* option_for(Command& command, const std::string& key) {
  for (Option& option : command.options) {
    if (option.name() == "--" + key || (key == "address" && option.name() == key)) return &option;
  }
  return nullptr;
}

}  // namespace

void apply_settings(Command& command) {
  // The settings for a board, and any mistakes in them, must not get in the way of a local run.
  const bool has_address = command.was_given("address") || command.was_given("--remote");
  const bool takes_address = option_for(command, "address") != nullptr;
  const bool is_local =
      !has_address &&
      (!takes_address || (command.name == "doctor" && (command.was_given("--pid") || command.was_given("--name"))));
  if (is_local && option_for(command, kOwnCodeKey) == nullptr) return;
  const auto file = find_settings();
  if (!file) return;
  std::vector<std::string> used;
  const bool starts_program = command.program_after_dashes != nullptr && !command.program_after_dashes->empty();
  for (const Setting& setting : read_settings(*file, !is_local)) {
    Option* option = option_for(command, setting.key);
    const bool overruled =
        (setting.key == "address" && has_address) ||
        (setting.key == "name" && (command.was_given("--pid") || command.was_given("--all") || starts_program));
    if (option == nullptr || overruled || (option->given && !option->from_file)) continue;
    try {
      option->set(setting.value);
    } catch (const UsageError& error) {
      fail<UsageError>("{}: {}", setting.place, error.what());
    }
    if (!std::exchange(option->from_file, true)) used.push_back(setting.key);
    option->given = true;
  }
  if (!used.empty()) tell(fmt::format("{} from {}", join(used, ", "), file->path.string()));
}

}  // namespace pmp
