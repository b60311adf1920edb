#include "report/model/doing.h"

#include <fmt/format.h>

#include "report/model/library_call.h"

namespace pmp {
namespace {

ViewOptions own_functions_of(const ViewOptions& options) {
  return {.include = options.include,
          .exclude = options.exclude,
          .own = true,
          .own_code = options.own_code,
          .name_system_calls = true};
}

}  // namespace

std::string Doing::state() const {
  const std::string_view word = running ? "running" : "asleep";
  return library_call.empty() ? std::string(word) : fmt::format("{} in {}", word, library_call);
}

Doings::Doings(const Profile& profile, const ViewOptions& options)
    : catalog_(profile.catalog), view_(profile.catalog, own_functions_of(options)) {}

const Doing& Doings::of(Id stack, bool running) {
  const auto [entry, fresh] = known_.try_emplace({stack, running});
  Doing& doing = entry->second;
  if (!fresh) return doing;
  const Step step = view_.steps(stack).back();
  const std::optional<Step> call = view_.own_end(stack).library_call;
  const std::string& file = catalog_.files[step.frame.file];
  doing.function = label(step.label);
  if (!file.empty() && step.frame.line != 0) doing.place = fmt::format("{}:{}", base_name(file), step.frame.line);
  if (call) doing.library_call = as_library_call(label(call->label)).short_name();
  doing.running = running;
  return doing;
}

}  // namespace pmp
