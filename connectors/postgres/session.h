// A connection that is made again when it is lost.
#pragma once

#include <functional>
#include <optional>

#include "connectors/postgres/connection.h"

namespace weir::jdbc {

// Belongs to one thread.
class Session {
 public:
  using Work = std::function<Status(Connection&)>;

  // `table` must outlive it. Each new connection begins with `prepare`.
  Session(const Table& table, const TimeZone& zone, Work prepare)
      : table_(table), zone_(zone), prepare_(std::move(prepare)) {}

  // Tries once, as the first contact of that attempt of the job.
  Status Open(bool untried);
  // While `work` gives Unavailable, repeats it on a new connection, at most `retries` times.
  Status Run(int64_t retries, const Work& work);
  // Ends the connection and its transaction. Run makes another.
  void Close() { connection_.reset(); }

 private:
  Status Connect();

  const Table& table_;
  TimeZone zone_;
  Work prepare_;
  std::optional<Connection> connection_;
};

}  // namespace weir::jdbc
