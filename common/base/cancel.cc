#include "common/base/cancel.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <utility>

#include "common/base/mutex.h"

namespace weir {
namespace {

// A longer wait would overflow the clock's nanoseconds.
constexpr Millis kLongestPause = Millis{100} * 365 * 24 * 3600 * 1000;

thread_local const CancelScope* innermost = nullptr;

}  // namespace

CancelScope::CancelScope(std::stop_token stop, Millis grace_ends)
    : stop_(std::move(stop)), grace_ends_(grace_ends), outer_(std::exchange(innermost, this)) {}

CancelScope::~CancelScope() { innermost = outer_; }

std::stop_token CancelToken() { return innermost != nullptr ? innermost->stop_ : std::stop_token(); }

bool IsCancelled() {
  return innermost != nullptr && innermost->stop_.stop_requested() && SteadyMillis() >= innermost->grace_ends_;
}

Status CheckCancelled() { return IsCancelled() ? Cancelled("the work was cancelled") : OkStatus(); }

Status Pause(Millis duration) {
  const Millis end = SaturatingAdd(SteadyMillis(), duration);
  if (!PauseFor(duration, CancelToken())) {
    const Millis now = SteadyMillis();
    if (innermost->grace_ends_ > now) PauseFor(std::min(end, innermost->grace_ends_) - now, {});
  }
  return CheckCancelled();
}

bool PauseFor(Millis duration, const std::stop_token& stop) {
  Mutex mutex;
  MutexLock lock(mutex);
  const std::chrono::milliseconds wait(std::min(duration, kLongestPause));
  std::condition_variable_any().wait_for(lock, stop, wait, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace weir
