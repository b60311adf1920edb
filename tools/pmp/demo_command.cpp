#include <unistd.h>

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "pmp/commands.h"
#include "pmp/demo/lessons.h"
#include "pmp/suggestion.h"

namespace pmp {
namespace {

struct DemoOptions {
  std::vector<std::string> lessons;
  bool list = false;
  bool step = false;
  bool remote = false;
};

std::vector<std::string> lesson_names() {
  std::vector<std::string> names{"all"};
  for (const Lesson& lesson : all_lessons()) names.emplace_back(lesson.name);
  return names;
}

std::vector<const Lesson*> lessons_named(const std::vector<std::string>& names) {
  const std::vector<std::string> known = lesson_names();
  std::vector<const Lesson*> chosen;
  for (const std::string& name : names) {
    if (std::find(known.begin(), known.end(), name) == known.end())
      fail<UsageError>("there is no lesson '{}'; {}pmp demo --list names them", name, suggestion(name, known));
    for (const Lesson& lesson : all_lessons()) {
      if (name == "all" || name == lesson.name) chosen.push_back(&lesson);
    }
  }
  return chosen;
}

void require_gdbserver() {
  const std::string path = environment("PATH");
  for (const std::string_view directory : split(path, ':')) {
    if (access(fmt::format("{}/gdbserver", directory).c_str(), X_OK) == 0) return;
  }
  fail("pmp demo --remote needs gdbserver on this machine; install it, as with apt-get install gdbserver");
}

int give_lessons(const DemoOptions& options) {
  if (options.list) {
    for (const Lesson& lesson : all_lessons()) fmt::print("{:14}{}\n", lesson.name, lesson.title);
    return 0;
  }
  const std::vector<const Lesson*> lessons =
      options.lessons.empty() ? std::vector{all_lessons().data()} : lessons_named(options.lessons);
  if (options.remote) require_gdbserver();
  Classroom room(options.step, options.remote);
  try {
    if (options.remote) explain_packets(room);
    for (const Lesson* lesson : lessons) {
      if (lesson != lessons[0]) room.pause();
      room.heading(lesson->title);
      lesson->teach(room);
    }
    if (options.lessons.empty())
      room.say(
          "Next: pmp demo --list has lessons on how sampling goes wrong, and pmp run -- ./program profiles yours.");
  } catch (const DemoInterrupted&) {
    std::fputs("\n", stderr);
  }
  return 0;
}

}  // namespace

Command demo_command(Arguments& /*arguments*/) {
  Command command("demo", "Show why sampling works, on a process with known shares",
                  {"pmp demo", "pmp demo all --step     (every lesson, for a class)", "pmp demo --remote"});
  const auto options = std::make_shared<DemoOptions>();
  command.list("lesson", "LESSON", "which lessons, or all (basics)", options->lessons).choices = lesson_names();
  command.flag("--list", "name the lessons", options->list);
  command.flag("--step", "wait for Enter between steps", options->step);
  command.flag("--remote", "sample through gdbserver, and explain its packets", options->remote);
  command.run = [options] { return give_lessons(*options); };
  return command;
}

}  // namespace pmp
