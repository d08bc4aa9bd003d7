// A table as connectors know it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/data/batch.h"
#include "common/data/type.h"

namespace weir {

namespace v1 {
class Table;
}  // namespace v1

// A table as its DDL declares it.
struct TableSpec {
  std::string name;
  // The physical columns, partition keys included.
  Type row_type;
  std::vector<std::string> primary_key;
  std::vector<std::string> partition_keys;
  std::map<std::string, std::string> options;

  // Empty if it is not set.
  [[nodiscard]] std::string Option(const std::string& key) const {
    return options.contains(key) ? options.at(key) : "";
  }
};

void TableToProto(const TableSpec& table, v1::Table* proto);
StatusOr<TableSpec> TableFromProto(const v1::Table& proto);

// For `dead-letter.path`: a record that is no row, a row on which an expression fails, or one that its sink cannot
// take.
struct DeadLetter {
  struct Message {
    std::string topic;
    // Negative if it was never written.
    int32_t partition = -1;
    int64_t offset = -1;
    std::optional<std::string> key;
  };

  std::string file;
  uint64_t line = 0;
  uint64_t column = 0;
  std::string reason;
  std::string raw;
  // For a message, this stands in for the file, the line and the column.
  std::optional<Message> message = {};
  // For a row, one value of its ROW type. With its change, it stands in for all but the reason.
  ColumnPtr row = {};
  Change change = Change::kInsert;
};

enum class ChangeMode : uint8_t {
  kInsertOnly,
  kRetract,  // All four kinds of change, with whole rows.
  kUpsert,   // +I and +U replace the row of their primary key, -D removes it, and there is no -U.
};

// The options of any table that name a directory for the rows which are not used.
inline constexpr const char* kDeadLetterPath = "dead-letter.path";
inline constexpr const char* kLateRowsPath = "late-rows.path";
// The option of a source that tells its lag: how many rows a split may be behind before it skips some.
inline constexpr const char* kMaxLagRows = "scan.load-shedding.max-lag";

}  // namespace weir
