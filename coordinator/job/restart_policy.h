// Whether and when a job restarts after a failure that may not recur.
#pragma once

#include <cstdint>
#include <deque>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

struct RestartConfig {
  enum class Strategy : uint8_t { kNone, kFixedDelay, kExponentialDelay, kFailureRate };

  Strategy strategy = Strategy::kExponentialDelay;
  // Restarts that are allowed: in all (fixed delay), between two completed checkpoints (exponential
  // delay), or within `interval` (failure rate).
  int64_t limit = INT64_MAX;
  // For exponential delay, this is the first delay that is not 0.
  Millis delay = 0;
  Millis max_delay = 0;
  double multiplier = 1;
  Millis interval = 0;
};

class RestartPolicy {
 public:
  explicit RestartPolicy(const RestartConfig& config) : config_(config) {}

  // How long to wait before restarting, or an error that names the option which forbids it.
  StatusOr<Millis> OnFailure(Millis now);
  void OnCheckpointCompleted();

 private:
  RestartConfig config_;
  // Those that count against the limit.
  int64_t failures_ = 0;
  std::deque<Millis> failure_times_;
  Millis last_failure_ = 0;
};

}  // namespace weir
