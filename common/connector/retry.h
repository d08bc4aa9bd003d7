// How connectors deal with a server that does not answer.
#pragma once

#include <cstdint>
#include <functional>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

struct RetryPolicy {
  // How often to try again, and for how long in all.
  int64_t retries = INT64_MAX;
  Millis limit = kMaxTime;
  // Each pause is twice the one before, within these.
  Millis first_pause = 50;
  Millis longest_pause = 2000;
  // If set, it is asked after each failure whether more tries are of no use.
  std::function<bool()> is_hopeless = {};
};

// Calls `attempt` on this thread for as long as it gives Unavailable and the policy allows, and gives its last status.
// Cancelled as soon as the thread's work is.
Status Retry(const RetryPolicy& policy, const std::function<Status()>& attempt);

// For the outcome of the first contact with a server in an attempt of a job. That is `untried` if it is the first of
// the job, or of an upgrade. What has never been reached is more likely a wrong address than an outage, so Unavailable
// then becomes permanent.
Status AtFirstContact(const Status& status, bool untried);

}  // namespace weir
