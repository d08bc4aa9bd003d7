#pragma once

#include "common/base/clock.h"

namespace weir {

// A watermark that is further ahead of the clock than this is no matter of two machines' clocks.
inline constexpr Millis kFarAhead = 3'600'000;

}  // namespace weir
