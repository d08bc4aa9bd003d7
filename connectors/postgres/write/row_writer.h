// Changes a table, many rows at a time.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "connectors/postgres/relation.h"
#include "connectors/postgres/write/changes.h"
#include "connectors/postgres/write/statements.h"

namespace weir::jdbc {

// Whether a row was refused for a value that another row has in a unique index or an exclusion constraint.
bool IsConflict(const Status& status);
inline constexpr std::string_view kCureForConflict =
    "remove the row that has the value, or if rows only trade values, make the constraint DEFERRABLE";

// What takes a connection REQUIRES that a transaction is open on it, but for Make.
class RowWriter {
 public:
  // Calls its argument with each of a series of changes, until that fails.
  using Series = std::function<Status(const std::function<Status(Changes)>&)>;

  // Checks that the server would take the rows. `table` must outlive it.
  static StatusOr<RowWriter> Make(Connection& connection, const Table& table, const TimeZone& zone, bool updating);

  // Equal for writers that understand each other's Changes.
  uint64_t shape() const;
  const Table& table() const { return *table_; }
  // Of the declared columns.
  const std::vector<Attribute>& attributes() const { return attributes_; }
  const Relation& relation() const { return relation_; }
  bool has_rival_rows() const { return sql_.has_rival_rows; }

  Changes ChangesOf(const Batch& batch, Rows deleted, Rows written) const;
  // Rows may trade their unique values. If it has_rival_rows, the transaction outlives a conflict.
  Status Apply(Connection& connection, const Changes& changes) const;
  // Only the end of the series need be free of conflicts.
  Status ApplyAll(Connection& connection, const Series& series) const;

  // The changes that would put the keys of these rows back as they are now.
  StatusOr<ChangeFile> ReadBack(Connection& connection, const Batch& batch, Rows rows) const;
  // The changes of such a file, whichever release wrote it.
  StatusOr<Changes> Respell(Connection& connection, ChangeFile file) const;
  // As ApplyAll, for those.
  Status Undo(Connection& connection, const Series& series) const;

 private:
  RowWriter(const Table& table, const TimeZone& zone) : table_(&table), zone_(zone) {}

  std::vector<std::string> Parameters(const Batch& batch, std::span<const uint32_t> columns, Rows rows) const;
  Status ApplyBy(const std::string& erase, Connection& connection, const Changes& changes) const;
  Status ApplyAllBy(const std::string& erase, Connection& connection, const Series& series) const;
  Status WriteAmongRivals(Connection& connection, const std::vector<std::string>& rows) const;

  const Table* table_;
  TimeZone zone_;
  Relation relation_;
  std::vector<Attribute> attributes_;
  std::vector<uint32_t> all_columns_;
  Statements sql_;
};

}  // namespace weir::jdbc
