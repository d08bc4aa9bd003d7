#include "connectors/postgres/outage.h"

#include <absl/strings/cord.h>

#include "common/base/log.h"
#include "common/connector/retry.h"
#include "connectors/postgres/connection.h"

namespace weir::jdbc {
namespace {

// Files that are missing give NotFound too.
constexpr const char* kMark = "weir/jdbc-outage";
constexpr std::string_view kNoPrivilege = "42501";

Status Marked(Status status) {
  status.SetPayload(kMark, absl::Cord());
  return status;
}

}  // namespace

Status MissingTable(std::string_view reason) { return Marked(NotFound("{}", reason)); }
Status ReadOnlyServer(std::string_view reason) { return Marked(Unavailable("{}", reason)); }
bool IsOutage(const Status& status) { return !status.ok() && status.GetPayload(kMark); }

Status OutlastOutage(const Table& table, bool untried, const Warn& warn, const std::function<Status()>& attempt) {
  Status last = attempt();
  if (!IsOutage(last) || (untried && absl::IsNotFound(last))) return last;
  const std::string text = fmt::format("waiting for table {}: {}", table.Describe(), Message(last));
  warn ? warn(text) : LogWarning("{}", text);

  constexpr Millis kLongestPause = 500;
  const Status outcome = Retry({.limit = table.reconnect_timeout, .longest_pause = kLongestPause}, [&] {
    last = attempt();
    // A table that is made anew gets its privileges and its key a moment later.
    const bool goes_on = IsOutage(last) || HasState(last, kNoPrivilege) || HasState(last, kNoFittingIndex);
    return goes_on ? Unavailable("the outage goes on") : OkStatus();
  });
  if (!absl::IsUnavailable(outcome)) return outcome.ok() ? last : outcome;
  return {last.code(), fmt::format("{} (waited for {} s, which is 'connection.max-retry-timeout')", Message(last),
                                   table.reconnect_timeout / 1000)};
}

}  // namespace weir::jdbc
