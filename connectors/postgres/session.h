// A connection that is made again when it is lost.
#pragma once

#include <functional>
#include <optional>

#include "connectors/postgres/connection.h"
#include "connectors/postgres/outage.h"

namespace weir::jdbc {

// Belongs to one thread.
class Session {
 public:
  using Work = std::function<Status(Connection&)>;

  // `table` must outlive it. Each new connection begins with `prepare`.
  Session(const Table& table, const TimeZone& zone, Warn warn, Work prepare)
      : table_(table), zone_(zone), warn_(std::move(warn)), prepare_(std::move(prepare)) {}

  // The first contact of an attempt of the job: see AtFirstContact. It tries once to reach the server. These two
  // outlast an outage of the table.
  Status Open(bool untried);
  // While `work` gives Unavailable, repeats it on a new connection, at most `retries` times.
  Status Run(int64_t retries, const Work& work);
  // The same, for work that is part of other work, or can be given up.
  Status Try(int64_t retries, const Work& work);
  // Ends the connection and its transaction. Run makes another.
  void Close() { connection_.reset(); }

 private:
  Status Connect();

  const Table& table_;
  TimeZone zone_;
  Warn warn_;
  Work prepare_;
  std::optional<Connection> connection_;
};

}  // namespace weir::jdbc
