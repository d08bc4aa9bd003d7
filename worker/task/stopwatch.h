#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "common/base/clock.h"

namespace weir {

// Adds up the time that one thread spends on one thing. Any thread may read it, also while it runs.
class Stopwatch {
 public:
  // While this lasts, the thread's time goes to `stopwatch`, and not to that of the lap around it.
  class Lap {
   public:
    explicit Lap(Stopwatch& stopwatch) : outer_(SwitchTo(&stopwatch)) {}
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;
    ~Lap() { SwitchTo(outer_); }

   private:
    Stopwatch* const outer_;
  };

  int64_t total_us() const {
    const int64_t state = state_.load(std::memory_order_relaxed);
    return (state >> 1) + ((state & 1) != 0 ? SteadyMicros() : 0);
  }

 private:
  // Gives the one that ran before. Either may be null.
  static Stopwatch* SwitchTo(Stopwatch* next) {
    thread_local Stopwatch* running = nullptr;
    if (next == running) return running;
    const int64_t stop = (2 * SteadyMicros()) - 1;
    if (running != nullptr) running->Add(stop);
    if (next != nullptr) next->Add(-stop);
    return std::exchange(running, next);
  }
  void Add(int64_t amount) { state_.store(state_.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed); }

  // Twice the total. While it runs, the start time is taken off and the lowest bit is set.
  std::atomic<int64_t> state_ = 0;
};

}  // namespace weir
