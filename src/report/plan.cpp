#include "report/plan.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include "base/units.h"
#include "report/formats/json_parts.h"
#include "report/formats/text_parts.h"

namespace pmp {
namespace {

Bytes write_plan_text(const Plan& plan, const Style& /*style*/) {
  const int digits = std::clamp(1 - static_cast<int>(std::floor(std::log10(plan.interval.half_width() * 100))), 0, 6);
  const int change_digits = std::clamp(1 - static_cast<int>(std::floor(std::log10(plan.detectable * 100))), 0, 6);
  return topic_line("samples", with_commas(plan.samples), {}) +
         topic_line("share",
                    fmt::format("{:g}% would read as {:.{}f}% to {:.{}f}% (95% interval)", plan.share * 100,
                                plan.interval.low * 100, digits, plan.interval.high * 100, digits),
                    {}) +
         topic_line("change",
                    fmt::format("{:.{}f} points is the smallest detectable difference between two such runs",
                                plan.detectable * 100, change_digits),
                    {}) +
         topic_line("time",
                    fmt::format("{} at {} with {}", format_seconds(plan.seconds), format_rate(plan.rate),
                                plural(plan.threads, "busy thread")),
                    {}) +
         topic_line("", "This is for independent samples: long bursts, or threads in lockstep, need more.", {});
}

Bytes write_plan_json(const Plan& plan, const Style& /*style*/) {
  return text_of({{"format_version", kJsonVersion},
                  {"share", plan.share},
                  {"samples", plan.samples},
                  {"low", plan.interval.low},
                  {"high", plan.interval.high},
                  {"detectable", plan.detectable},
                  {"rate_hz", plan.rate},
                  {"threads", plan.threads},
                  {"seconds", plan.seconds}});
}

}  // namespace

Plan::Plan(double of_share, uint64_t with_samples, double at_rate, uint64_t busy_threads)
    : share(of_share),
      samples(with_samples),
      rate(at_rate),
      threads(busy_threads),
      interval(wilson(share, static_cast<double>(samples))),
      detectable(smallest_difference(share, static_cast<double>(samples), static_cast<double>(samples))),
      seconds(ratio(samples, threads) / rate) {}

const Writers<const Plan>& plan_writers() {
  static const Writers<const Plan> writers{
      {formats::kTable, write_plan_text},
      {formats::kJson, write_plan_json},
  };
  return writers;
}

}  // namespace pmp
