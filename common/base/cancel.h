// The one way to end work early. Whoever owns the work has a std::stop_source, and the thread that does it opens a
// CancelScope with its token. Code far below then asks its thread, and needs no argument for it.
#pragma once

#include <stop_token>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

// Belongs to the thread that makes it. The innermost scope counts, and outside any, nothing is cancelled.
class CancelScope {
 public:
  // A stop has no effect before the SteadyMillis() `grace_ends`, so that cancelled work can still clean up.
  explicit CancelScope(std::stop_token stop, Millis grace_ends = kMinTime);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  friend std::stop_token CancelToken();
  friend bool IsCancelled();
  friend Status Pause(Millis duration);

  const std::stop_token stop_;
  const Millis grace_ends_;
  const CancelScope* const outer_;
};

// That of this thread's scope, for a std::stop_callback that interrupts a wait, or for work on another thread.
std::stop_token CancelToken();
// Cheap enough for every batch.
bool IsCancelled();
// Cancelled if IsCancelled().
Status CheckCancelled();

// Sleeps, but gives Cancelled as soon as this thread's work is.
Status Pause(Millis duration);
// Sleeps, but gives false as soon as `stop` is requested.
bool PauseFor(Millis duration, const std::stop_token& stop);

}  // namespace weir
