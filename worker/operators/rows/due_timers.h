#pragma once

#include <concepts>
#include <vector>

#include "common/base/cancel.h"
#include "worker/operators/operator.h"
#include "worker/state/keys.h"
#include "worker/state/timer_state.h"

namespace weir {

// Calls fire(keys) or fire(keys, times), which gives a Status, until no timer is due at `now` or the operator's turn
// has paused. The keys come in order of time, and may repeat. State may spill between two calls, so a long run stays
// within its budget.
template <typename Fire>
Status FireDueTimers(OperatorContext& context, TimerState& timers, Millis now, const Fire& fire) {
  constexpr size_t kTimersPerStep = 512;
  if (timers.earliest() > now || context.turn.paused()) return OkStatus();
  Keys keys(context.key_group_count);
  std::vector<Millis> times;
  do {
    WEIR_RETURN_IF_ERROR(timers.TakeDue(now, kTimersPerStep, keys, times));
    if (keys.size() == 0) return OkStatus();
    if constexpr (std::invocable<Fire, const Keys&>) {
      WEIR_RETURN_IF_ERROR(fire(keys));
    } else {
      WEIR_RETURN_IF_ERROR(fire(keys, times));
    }
    if (timers.earliest() > now) return OkStatus();
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    WEIR_RETURN_IF_ERROR(context.state.Maintain());
  } while (!context.turn.ShouldPause());
  return OkStatus();
}

}  // namespace weir
