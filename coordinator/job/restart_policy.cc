#include "coordinator/job/restart_policy.h"

#include <cmath>

#include "common/base/options/option_list.h"

namespace weir {
namespace {

// A job without periodic checkpoints shows its health by running this long.
constexpr Millis kBackoffResetTime = 3'600'000;

Status LimitReached(const OptionSpec& option, int64_t limit) {
  return FailedPrecondition("not restarted, as {} is {}", option.key, limit);
}

}  // namespace

StatusOr<Millis> RestartPolicy::OnFailure(Millis now) {
  switch (config_.strategy) {
    case RestartConfig::Strategy::kNone: break;
    case RestartConfig::Strategy::kFixedDelay:
      if (++failures_ > config_.limit) return LimitReached(opt::kFixedDelayAttempts, config_.limit);
      return config_.delay;
    case RestartConfig::Strategy::kExponentialDelay: {
      const Millis healthy_after = SaturatingAdd(config_.max_delay, kBackoffResetTime);
      if (now - last_failure_ > healthy_after) failures_ = 0;
      last_failure_ = now;
      if (++failures_ > config_.limit) return LimitReached(opt::kExponentialAttempts, config_.limit);
      if (failures_ == 1 || config_.delay == 0) return 0;
      const double delay = static_cast<double>(config_.delay) * std::pow(config_.multiplier, failures_ - 2);
      return delay < static_cast<double>(config_.max_delay) ? static_cast<Millis>(delay) : config_.max_delay;
    }
    case RestartConfig::Strategy::kFailureRate:
      while (!failure_times_.empty() && now - failure_times_.front() > config_.interval) failure_times_.pop_front();
      failure_times_.push_back(now);
      if (std::ssize(failure_times_) > config_.limit) return LimitReached(opt::kFailureRateMaxFailures, config_.limit);
      return config_.delay;
  }
  return FailedPrecondition("not restarted, as {} is none", opt::kRestartStrategy.key);
}

void RestartPolicy::OnCheckpointCompleted() {
  if (config_.strategy == RestartConfig::Strategy::kExponentialDelay) failures_ = 0;
}

}  // namespace weir
