// How the values of PARTITIONED BY columns become directories, as in "day=2024-03-01/region=a%2Fb".
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/time_zone.h"
#include "common/connector/table.h"
#include "common/data/batch.h"
#include "common/format/table_options.h"

namespace weir {

class Partitioning {
 public:
  Partitioning(const TableSpec& table, TableOptions& options);

  std::span<const Field> keys() const { return keys_; }
  // Where the keys and the other columns are in the table. Files hold only the others.
  std::span<const uint32_t> key_columns() const { return key_columns_; }
  std::span<const uint32_t> stored_columns() const { return stored_columns_; }
  const Type& stored_type() const { return stored_type_; }

  // Sets `directory` to that of a row of the table, relative to the table's. No value can lead out
  // of that. InvalidArgument if a name is too long for a file system.
  Status DirectoryOf(const Batch& batch, size_t row, std::string& directory) const;

  // Whether `name` is that of a directory for the key at this depth.
  bool IsDirectoryFor(size_t key, std::string_view name) const;
  // The text of each key's value in a relative directory. It may have more levels below them.
  std::vector<std::string> ValuesOf(std::string_view directory) const;
  // One row with the key's value. InvalidArgument if the text does not fit its type.
  StatusOr<ColumnPtr> ParseValue(size_t key, std::string_view text, const TimeZone& zone) const;

 private:
  std::vector<Field> keys_;
  // Each key's escaped name and "=".
  std::vector<std::string> prefixes_;
  std::vector<uint32_t> key_columns_;
  std::vector<uint32_t> stored_columns_;
  Type stored_type_;
  // Stands for NULL and for empty text.
  std::string default_name_;
};

}  // namespace weir
