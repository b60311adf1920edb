#include "pmp/demo/lock_lesson.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/model/locks.h"

namespace pmp {

void teach_locks(Classroom& room) {
  room.say(
      "A control loop reads a setpoint and then waits for a sensor, and it is often late. Its samples in --mode wall:");
  const Subject subject(Subject::Script::shared_lock);
  const Survey survey = room.survey(subject, {.rate = 300, .duration = 3 * kSecond, .wall = true, .all_threads = true});
  const Summary loop(survey.profile, {.threads = {std::string(Subject::kThread)}, .own_code = {"subject::*"}});
  Classroom::estimates_head();
  const Subject::Notes& truth = survey.notes;
  room.estimates(subject, loop, truth);
  room.say(
      "read_setpoint does next to nothing: it waits for a mutex. Making it faster would not help, and the stacks of "
      "this "
      "thread can't say whose fault the wait is.");
  room.pause();
  room.say(
      "But a mutex notes which thread holds it. At each sample of the wait, pmp reads that, and looks at the holder's "
      "own "
      "sample of the same moment. The shares of the wait:");
  const std::vector<LockReport> locks = find_locks(loop, PartyKind::threads);
  if (locks.empty()) return room.say("No sample found the loop waiting this time; run the lesson again.");
  Classroom::estimates_head();
  std::vector<std::string> states;
  for (size_t i = 0; i < Subject::kHolders.size(); ++i) {
    const auto holder = std::ranges::find_if(locks[0].holders, [&](const LockReport::Party& party) {
      return party.doing && plain_name(party.doing->function.name) == Subject::kHolders[i];
    });
    if (holder == locks[0].holders.end()) continue;
    room.estimate_line(Subject::kHolders[i], holder->share, ratio(truth.waited[i], truth.waited[0] + truth.waited[1]));
    states.push_back(fmt::format("{} was {}", Subject::kHolders[i], holder->doing->state()));
  }
  Classroom::gap();
  room.say(
      fmt::format("With the lock held, {}. A holder that sleeps uses no CPU time, so --mode cpu would never show it. "
                  "The cure is to "
                  "move the slow step out of the lock. --locks adds this to any report.",
                  join(states, ", and ")));
}

}  // namespace pmp
