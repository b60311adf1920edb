// What pmp could see of an RTOS's tasks, and how full their stacks are.

#include "base/units.h"
#include "report/checks/checks.h"
#include "report/model/remark_text.h"
#include "run/task_stack.h"

namespace pmp {
namespace {

void check_task_lists(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  const std::vector<std::string> reasons = describe_remarks(facts, fact::kTasksUnseen);
  const bool is_wall = summary.profile.is_wall();
  if (!reasons.empty() && (!facts.has(fact::kRtos) || (is_wall && facts.text(fact::kRtos) != "server"))) {
    warnings.add(warning::kTasksUnseen, "pmp saw only the task that was running, as {}.", join(reasons, "; "));
  } else if (is_wall && !facts.has(fact::kRtos)) {
    warnings.add(warning::kTasksUnseen,
                 "pmp saw only what was running, as neither it nor the server knows an RTOS in this firmware. If there "
                 "is one, its waiting tasks are missing: set the server up for it, as with -rtos in OpenOCD.");
  }
  // A halt in the middle of an update explains a few.
  constexpr double kMostByChance = 0.05;
  if (const uint64_t broken = facts.count(fact::kBrokenLists); ratio(broken, summary.profile.ticks) > kMostByChance) {
    warnings.add(warning::kTasksUnseen,
                 "In {}, a list of the kernel's led to something that is no task, so tasks may be missing. Its memory "
                 "may be corrupt; if the tasks are in RAM that the ELF file does not show, give --ram START:SIZE.",
                 plural(broken, "halt"));
  }
}

void check_task_stacks(const Facts& facts, WarningList& warnings) {
  // About what one more interrupt would push.
  constexpr uint64_t kLeastFree = 64;
  std::vector<std::string> tight;
  for (const TaskStack& stack : task_stacks_in(facts)) {
    if (stack.free && *stack.free < std::max(kLeastFree, stack.size.value_or(0) / 10)) {
      tight.push_back(fmt::format("{} has had only {} free{}", stack.name, plural(*stack.free, "byte"),
                                  stack.size ? " of " + with_commas(*stack.size) : ""));
    }
  }
  if (!tight.empty())
    warnings.add(warning::kStackNearlyFull, "A stack is close to overflowing: {}. Make it larger.", join(tight, ", "));
}

}  // namespace

void check_firmware(const Summary& summary, WarningList& warnings) {
  const Facts& facts = summary.profile.facts;
  if (!facts.has(fact::kFirmware)) return;
  if (facts.has(fact::kFoundInReset)) {
    warnings.add(
        warning::kChipReset,
        "The core was at its reset handler when pmp connected, so this profile begins with the boot. If the "
        "server reset it, start st-util with --no-reset, or take the reset out of OpenOCD's gdb-attach handler.");
  }
  if (facts.has(fact::kCoresUnseen)) {
    warnings.add(warning::kCoresUnseen,
                 "This profile lacks {}, as the server halts only the first. Give each core a port of its own, or use "
                 "an OpenOCD newer than 0.12.",
                 plural(facts.count(fact::kCoresUnseen), "core"));
  }
  check_task_lists(summary, warnings);
  check_task_stacks(facts, warnings);
}

}  // namespace pmp
