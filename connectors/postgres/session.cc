#include "connectors/postgres/session.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/base/log.h"

namespace weir::jdbc {
namespace {

constexpr Millis kFirstWait = 50;
constexpr Millis kLongestWait = 2000;

Millis NextWait(Millis wait) { return std::clamp(2 * wait, kFirstWait, kLongestWait); }

}  // namespace

Status Session::Open(uint32_t attempt) {
  Status status = Connect();
  if (!connection_ && attempt <= 1 && absl::IsUnavailable(status)) return FailedPrecondition("{}", Message(status));
  return status;
}

Status Session::Run(int64_t retries, const Work& work) {
  for (Millis wait = 0;; wait = NextWait(wait)) {
    if (!connection_) WEIR_RETURN_IF_ERROR(Reconnect());
    Status status = work(*connection_);
    if (!absl::IsUnavailable(status) || retries-- <= 0) return status;
    LogWarning("table {}: {}; connecting again", table_.Describe(), Message(status));
    Close();
    WEIR_RETURN_IF_ERROR(Pause(wait));
  }
}

Status Session::Connect() {
  connection_.reset();
  WEIR_ASSIGN_OR_RETURN(connection_, Connection::Open(table_, zone_));
  return prepare_(*connection_);
}

Status Session::Reconnect() {
  const Millis start = SteadyMillis();
  for (Millis wait = kFirstWait;; wait = NextWait(wait)) {
    Status status = Connect();
    if (!absl::IsUnavailable(status) || SteadyMillis() - start + wait > table_.reconnect_timeout) return status;
    WEIR_RETURN_IF_ERROR(Pause(wait));
  }
}

}  // namespace weir::jdbc
