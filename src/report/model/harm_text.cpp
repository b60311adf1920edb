#include "report/model/harm_text.h"

#include <fmt/format.h>

#include "base/text.h"

namespace pmp {

std::string describe_harm(const Harm& harm) {
  const std::string call = harm.call.empty() ? "a system call" : harm.call;
  const std::string where = (harm.thread.empty() ? "some thread" : "thread " + harm.thread) +
                            (harm.count > 1 ? fmt::format(" ({} times)", with_commas(harm.count)) : "");
  switch (harm.effect) {
    case Harm::Effect::eintr: return fmt::format("a stop made {} fail with EINTR in {}", call, where);
    case Harm::Effect::short_count: return fmt::format("a stop cut {} short in {}", call, where);
    case Harm::Effect::eintr_at_ends:
      return fmt::format("the stub's attach or detach may have interrupted {} in {}", call, where);
    case Harm::Effect::lost_privilege:
      return fmt::format("a stop during {} cost a setuid program its privilege in {}", call, where);
    case Harm::Effect::killed: return fmt::format("a stop during {} got the process killed in {}", call, where);
  }
  return {};
}

}  // namespace pmp
