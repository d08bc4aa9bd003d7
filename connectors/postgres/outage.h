// A table that is missing, or a database that is read-only, may be so only for a while.
#pragma once

#include <functional>
#include <string>

#include "common/base/status.h"
#include "connectors/postgres/table.h"

namespace weir::jdbc {

using Warn = std::function<void(std::string)>;

// These mark an error for OutlastOutage. The first is NotFound, and the second Unavailable.
Status MissingTable(std::string_view reason);
Status ReadOnlyServer(std::string_view reason);
bool IsOutage(const Status& status);

// Repeats `attempt` while it gives one of those, for at most the table's `reconnect_timeout`. A table that an `untried`
// job lacks is not waited for. `warn` may be empty.
Status OutlastOutage(const Table& table, bool untried, const Warn& warn, const std::function<Status()>& attempt);

}  // namespace weir::jdbc
