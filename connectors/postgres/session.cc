#include "connectors/postgres/session.h"

#include "common/base/log.h"
#include "common/connector/retry.h"

namespace weir::jdbc {

Status Session::Open(bool untried) {
  const Status status = Connect();
  return connection_ ? status : AtFirstContact(status, untried);
}

Status Session::Run(int64_t retries, const Work& work) {
  Status last;
  bool is_connected = false;
  return Retry({.retries = retries, .is_hopeless = [&] { return !is_connected; }}, [&] {
    if (!last.ok()) {
      LogWarning("table {}: {}; connecting again", table_.Describe(), Message(last));
      Close();
    }
    last = connection_ ? OkStatus() : Retry({.limit = table_.reconnect_timeout}, [&] { return Connect(); });
    is_connected = last.ok();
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
