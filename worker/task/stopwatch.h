#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/clock.h"

namespace weir {

// Adds up the time that one thread spends waiting. Any thread may read it, also during a wait.
class Stopwatch {
 public:
  void Start() { state_ = state_ - (2 * SteadyMicros()) + 1; }
  void Stop() { state_ = state_ + (2 * SteadyMicros()) - 1; }

  int64_t total_us() const {
    const int64_t state = state_;
    return (state >> 1) + ((state & 1) != 0 ? SteadyMicros() : 0);
  }

 private:
  // Twice the total. While it runs, the start time is taken off and the lowest bit is set.
  std::atomic<int64_t> state_ = 0;
};

}  // namespace weir
