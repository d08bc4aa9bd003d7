// One connection of libpq. Values travel apart from the SQL, in PostgreSQL's binary formats.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/status.h"
#include "common/base/time_zone.h"
#include "connectors/postgres/table.h"

struct pg_conn;
struct pg_result;

namespace weir::jdbc {

struct ServerSettings;

class Answer {
 public:
  explicit Answer(pg_result* result);

  size_t rows() const;
  bool IsNull(size_t row, size_t column) const;
  // Empty for a NULL.
  std::string_view Value(size_t row, size_t column) const;
  std::optional<std::string_view> ValueOrNull(size_t row, size_t column) const {
    return IsNull(row, column) ? std::nullopt : std::optional(Value(row, column));
  }
  bool IsTrue(size_t row, size_t column) const { return Value(row, column) == "\1"; }
  size_t byte_size() const;

 private:
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

// Belongs to one thread. Closing it rolls an open transaction back.
class Connection {
 public:
  // Unavailable, with the server's reason, if it refuses or cannot be reached. The session is
  // in `zone`, and spells values in one way whatever the server's settings.
  static StatusOr<Connection> Open(const Table& table, const TimeZone& zone);

  // Runs one statement, in which each parameter is cast to text, or to text[] for a TextArray. Unavailable if it may
  // succeed on a new connection, and may have succeeded on this one. After that or Cancelled, no statement runs.
  StatusOr<Answer> Run(const std::string& sql, std::span<const std::string> parameters = {});
  Status Execute(const std::string& sql, std::span<const std::string> parameters = {}) {
    return Run(sql, parameters).status();
  }
  // Commits what `work` does, or else rolls it back.
  Status InTransaction(const std::function<Status()>& work);
  // After a failure, the open transaction goes on as if `work` had not run.
  Status InSavepoint(const std::function<Status()>& work);
  // Of the server's process.
  int process_id() const;

 private:
  explicit Connection(pg_conn* handle);

  static StatusOr<Connection> Dial(const ServerSettings& settings);
  Status PinSettings(const TimeZone& zone);
  StatusOr<Answer> Exchange(const std::string& sql, std::span<const std::string> parameters);
  Status AwaitResult();

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  Millis silence_limit_ = 0;
  Status broken_;
};

inline constexpr std::string_view kForeignKeyViolation = "23503";
// Of an ON CONFLICT.
inline constexpr std::string_view kNoFittingIndex = "42P10";

// Whether it is the server's error of that SQLSTATE.
bool HasState(const Status& status, std::string_view state);

}  // namespace weir::jdbc
