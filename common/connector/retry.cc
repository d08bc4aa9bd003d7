#include "common/connector/retry.h"

#include <algorithm>

#include "common/base/cancel.h"

namespace weir {

Status Retry(const RetryPolicy& policy, const std::function<Status()>& attempt) {
  const Millis start = SteadyMillis();
  Millis pause = policy.first_pause;
  for (int64_t retries = 0;; ++retries) {
    Status status = attempt();
    if (!absl::IsUnavailable(status) || (policy.is_hopeless && policy.is_hopeless())) return status;
    if (retries >= policy.retries || SteadyMillis() - start + pause > policy.limit) return status;
    WEIR_RETURN_IF_ERROR(Pause(pause));
    pause = std::min(2 * pause, policy.longest_pause);
  }
}

Status AtFirstContact(const Status& status, bool untried) {
  return absl::IsUnavailable(status) && untried ? FailedPrecondition("{}", Message(status)) : status;
}

}  // namespace weir
