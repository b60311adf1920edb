#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "report/report.h"

// What the JSON documents of all kinds of report have in common.

namespace pmp {

using Json = nlohmann::ordered_json;

/// The `format_version` of every document.
constexpr int kJsonVersion = 1;

Bytes text_of(const Json& document);
/// From nanoseconds, to one decimal.
double microseconds(double time);
double microseconds(Nanos time);
/// Otherwise null.
Json known_if(bool known, double value);

/// The fields of a share.
Json json_of(const Estimate& estimate, const Profile& profile);
Json json_of(const Catalog::Thread& thread);
Json json_of(const Label& label);
Json json_of(const Histogram& holds);
/// With what the target's counters say of them.
Json json_of(const Histogram& holds, const Tally& tally);
Json json_of(const std::vector<Warning>& warnings);
Json target_of(const Facts& facts);
Json stops_of(const Report& report);

}  // namespace pmp
