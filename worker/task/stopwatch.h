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
    const int64_t balance_us = balance_us_.load(std::memory_order_relaxed);
    const bool runs = balance_us < 0;
    return runs ? balance_us + SteadyMicros() : balance_us;
  }

 private:
  // Stops this thread's stopwatch, starts `next`, and gives the stopped one. Either may be null.
  static Stopwatch* SwitchTo(Stopwatch* next) {
    thread_local Stopwatch* running = nullptr;
    if (next == running) return running;
    const int64_t now_us = SteadyMicros();
    if (running != nullptr) running->Add(now_us);
    if (next != nullptr) next->Add(-now_us);
    return std::exchange(running, next);
  }

  // Only one thread writes, so this needs no locked instruction.
  void Add(int64_t us) {
    balance_us_.store(balance_us_.load(std::memory_order_relaxed) + us, std::memory_order_relaxed);
  }

  // The sum of the times at which it stopped, less that of the times at which it started. So this one number, which
  // needs no lock, is the total while it stands, and is negative while it runs.
  std::atomic<int64_t> balance_us_ = 0;
};

}  // namespace weir
