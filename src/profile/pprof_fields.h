#pragma once

#include <cstdint>

// The field numbers of pprof's profile.proto. Names are indexes into the profile's table of strings.

namespace pmp::pprof {

namespace profile {
enum : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14
};
}  // namespace profile
namespace value_type {
enum : uint32_t { kType = 1, kUnit };
}  // namespace value_type
namespace sample {
enum : uint32_t { kLocation = 1, kValue, kLabel };
}  // namespace sample
namespace label {
enum : uint32_t { kKey = 1, kText, kNumber };
}  // namespace label
namespace mapping {
enum : uint32_t {
  kId = 1,
  kStart,
  kLimit,
  kOffset,
  kFile,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlineFrames
};
}  // namespace mapping
namespace location {
enum : uint32_t { kId = 1, kMapping, kAddress, kLine };
}  // namespace location
namespace line {
enum : uint32_t { kFunction = 1, kNumber };
}  // namespace line
namespace function {
enum : uint32_t { kId = 1, kName, kSymbol, kFile, kLine };
}  // namespace function

}  // namespace pmp::pprof
