#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "common/base/clock.h"

namespace weir {

// Sleeps, and gives false as soon as `stop` is requested.
inline bool PauseFor(Millis duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(duration), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace weir
