// The statements that change a table, each for many rows.
#pragma once

#include <string>
#include <vector>

#include "common/base/time_zone.h"
#include "common/connector/jdbc/relation.h"
#include "common/data/batch.h"

namespace weir::jdbc {

// Each is a TextArray for each of its columns, or empty if it has no rows. No key appears twice.
struct Changes {
  std::vector<std::string> deleted_keys;
  std::vector<std::string> written_rows;
};

class RowWriter {
 public:
  // Checks that the server would take the rows. `table` must outlive it.
  static StatusOr<RowWriter> Make(Connection& connection, const Table& table, const TimeZone& zone);

  // Equal for writers that understand each other's Changes.
  uint64_t shape() const;
  bool deletes_freely() const { return deletes_freely_; }

  Changes ChangesOf(const Batch& batch, Rows deleted, Rows written) const;
  Status Apply(Connection& connection, const Changes& changes) const;
  // The changes that would put the keys of these rows back as they are now.
  StatusOr<Changes> ReadBack(Connection& connection, const Batch& batch, Rows rows) const;

 private:
  RowWriter(const Table& table, const TimeZone& zone) : table_(&table), zone_(zone) {}

  void WriteStatements(const std::string& relation);
  std::string InsertStatement(const std::string& relation) const;
  std::vector<std::string> Parameters(const Batch& batch, std::span<const uint32_t> columns, Rows rows) const;

  const Table* table_;
  TimeZone zone_;
  std::vector<Attribute> attributes_;
  std::vector<uint32_t> all_columns_;
  bool deletes_freely_ = false;
  std::string insert_;
  std::string delete_;
  std::string read_back_;
};

}  // namespace weir::jdbc
