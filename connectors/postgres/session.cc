#include "connectors/postgres/session.h"

#include "common/base/log.h"
#include "common/connector/retry.h"

namespace weir::jdbc {

Status Session::Open(bool untried) {
  const Status status = OutlastOutage(table_, untried, warn_, [&] { return Connect(); });
  return connection_ ? status : AtFirstContact(status, untried);
}

Status Session::Run(int64_t retries, const Work& work) {
  return OutlastOutage(table_, /*untried=*/false, warn_, [&] {
    Status done = Try(retries, work);
    // A new connection finds the table anew, and is read-only only if the server still is.
    if (IsOutage(done)) Close();
    return done;
  });
}

Status Session::Try(int64_t retries, const Work& work) {
  Status last;
  bool is_connected = false;
  return Retry({.retries = retries, .is_hopeless = [&] { return !is_connected || IsOutage(last); }}, [&] {
    if (!last.ok()) {
      LogWarning("table {}: {}; connecting again", table_.Describe(), Message(last));
      Close();
    }
    const RetryPolicy reconnecting = {.limit = table_.reconnect_timeout, .is_hopeless = [&] { return IsOutage(last); }};
    last = connection_ ? OkStatus() : Retry(reconnecting, [&] { return last = Connect(); });
    is_connected = last.ok();
    if (!is_connected) Close();
    if (is_connected) last = work(*connection_);
    return last;
  });
}

Status Session::Connect() {
  connection_.reset();
  WEIR_ASSIGN_OR_RETURN(connection_, Connection::Open(table_, zone_));
  return prepare_(*connection_);
}

}  // namespace weir::jdbc
