#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/state/keys.h"
#include "worker/state/timer_state.h"

namespace weir {

// The watermark that closes the window which ends at the wall-clock time `end`. If the clock passes
// that time twice, it is the second.
Millis WindowCloseTime(Millis end, const TimeZone& zone);

// Keys the rows of one input by their key and by the window that they already have.
class AttachedWindows {
 public:
  // InvalidArgument unless `window` is ATTACHED, and of event time.
  static StatusOr<AttachedWindows> Make(OperatorContext& context, size_t input, const v1::Window& window,
                                        std::span<const uint32_t> key_columns);

  // Gives the rows whose windows are still open, and replaces `keys` with theirs. The others count as late.
  StatusOr<Batch> Admit(const Batch& batch, Keys& keys);
  // Sets a timer for the close of each of these windows, whose keys came from Admit.
  void Schedule(const Keys& keys, TimerState& timers) const;

 private:
  AttachedWindows(OperatorContext& context, size_t input, const v1::Window& window,
                  std::span<const uint32_t> key_columns);

  OperatorContext* context_;
  size_t input_;
  uint32_t start_column_;
  uint32_t end_column_;
  TimeZone zone_;
  std::vector<uint32_t> key_columns_;
  Keys shuffle_keys_;
  std::vector<Millis> starts_;
  std::vector<Millis> ends_;
  std::vector<uint32_t> open_;
};

}  // namespace weir
