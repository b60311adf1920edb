#include "pmp/demo/classroom.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include <utility>
#include "base/units.h"
#include "capture/control.h"
#include "pmp/terminal.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

constexpr size_t kScaleWidth = 20;

void put_line(std::string_view line) {
  std::puts(std::string(line).c_str());
  if (std::fflush(stdout) != 0) throw DemoInterrupted();  // The reader has gone, as `head` does.
}

}  // namespace

Classroom::Classroom(bool step, bool remote) : style_(style_of(STDOUT_FILENO)), step_(step), remote_(remote) {}

Survey Classroom::survey(const Subject& subject, Survey::Plan plan) const {
  plan.remote = remote_;
  return {subject, plan};
}

void Classroom::heading(std::string_view text) const { put_line(style_.bold(text) + "\n"); }

void Classroom::say(std::string_view text) const {
  const size_t width = style_.width == 0 ? 79 : std::clamp<size_t>(style_.width - 1, 30, 79);
  std::string line;
  for (const std::string_view word : split(text, ' ')) {
    if (!line.empty() && display_width(line) + 1 + display_width(word) > width) put_line(std::exchange(line, ""));
    line.append(line.empty() ? "" : " ").append(word);
  }
  put_line(line + "\n");
}

void Classroom::show(std::string_view line) { put_line(fmt::format("  {}", line)); }

void Classroom::gap() { put_line(""); }

void Classroom::pause() {
  if (!step_) return;
  std::fputs(style_.dim("[Enter] ").c_str(), stdout);
  std::fflush(stdout);
  Control& control = control_by_signals();
  for (char key = 0; key != '\n' && step_;) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (poll(&input, 1, 200) > 0) step_ = read(STDIN_FILENO, &key, 1) == 1;
    if (control.quits > 0) throw DemoInterrupted();
    if (control.suspend.exchange(false)) suspend_self();
  }
  gap();
}

void Classroom::estimates_head() {
  show(fmt::format("{:16}{:>7}{:>9}{:>14}{:>7}   {:<{}}100%", "", "samples", "estimate", "95% interval", "truth", "0%",
                   kScaleWidth - 4));
}

bool Classroom::estimate_line(std::string_view label, const Estimate& estimate, double truth) const {
  const auto cell = [](double share) { return std::min(static_cast<size_t>(share * kScaleWidth), kScaleWidth - 1); };
  const bool covers = estimate.run_interval.low <= truth && truth <= estimate.run_interval.high;
  std::string scale;
  for (size_t at = 0; at < kScaleWidth; ++at) {
    const bool within = cell(estimate.run_interval.low) <= at && at <= cell(estimate.run_interval.high);
    scale += at == cell(truth) ? style_.paint(covers ? "32" : "31", within ? "╪" : "│")
             : within          ? "═"
                               : style_.dim("·");
  }
  show(fmt::format("{:16}{:>7}{:>9}{:>14}{:>7} {} {}", label, with_commas(estimate.count),
                   format_percent(estimate.share), format_interval(estimate.run_interval), format_percent(truth),
                   covers ? ' ' : '!', scale));
  return covers;
}

size_t Classroom::estimates(const Subject& subject, const Summary& summary, const Subject::Notes& truth) const {
  size_t covering = 0;
  for (size_t i = 0; i < subject.tasks().size(); ++i) {
    const std::string_view task = subject.tasks()[i];
    covering += estimate_line(task, estimate_of(summary, task), truth.share(i, summary.profile.is_wall())) ? 1 : 0;
  }
  uint64_t elsewhere = summary.samples;
  for (const std::string_view task : subject.tasks()) elsewhere -= estimate_of(summary, task).count;
  if (elsewhere > summary.samples / 50) {
    show(style_.dim(
        fmt::format("{:16}{:>7}  {}", "elsewhere", with_commas(elsewhere),
                    remote_ ? "(gdbserver's stops favour the calls that read the clock)" : "(between these)")));
  }
  gap();
  return covering;
}

}  // namespace pmp
