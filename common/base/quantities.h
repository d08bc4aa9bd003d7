// Numbers, as people read them.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/clock.h"

namespace weir {

// "1,234,567".
std::string CountText(uint64_t count);
// As a count, but with a decimal below 10.
std::string RateText(double rate);
// "1.5 MB".
std::string SizeText(uint64_t bytes);
// "3 min 20 s": the two largest units.
std::string ElapsedText(Millis millis);
// 0.25 as "25%".
std::string ShareText(double share);
// In UTC, which leaves the wall-clock time of a TIMESTAMP column as it is.
std::string WatermarkText(Millis watermark);

}  // namespace weir
