#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

// Sleeps, but gives Cancelled soon after `cancelled`, which may be null, is set.
inline Status Pause(Millis duration, const std::atomic<bool>* cancelled) {
  constexpr Millis kLongestSleep = 50;
  for (const Millis end = SaturatingAdd(SteadyMillis(), duration); cancelled == nullptr || !*cancelled;) {
    const Millis left = end - SteadyMillis();
    if (left <= 0) return OkStatus();
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(left, kLongestSleep)));
  }
  return Cancelled("the task was cancelled");
}

}  // namespace weir
