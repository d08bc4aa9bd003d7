// How a script is planned with other tables in place of its own, for a test.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/options/options.h"
#include "common/connector/table.h"

namespace weir {

// A table that a statement reads or writes, as its own connector has it.
struct TableUse {
  struct Column {
    Field declared;
    // Its key and the connector's type, if it is metadata.
    std::optional<Field> metadata;

    [[nodiscard]] const Field& stored() const { return metadata ? *metadata : declared; }
  };

  std::string database;
  TableSpec table;
  // Those that are not computed, in the order of their declaration. A sink has no virtual ones.
  std::vector<Column> columns;
  ChangeMode change_mode = ChangeMode::kInsertOnly;
  // These two are of a source.
  bool bounded = true;
  bool diffs = false;
};

// The tables' own connectors still check their options and shape the plan, which touches nothing outside the process.
class TableSubstitutes {
 public:
  virtual ~TableSubstitutes() = default;

  // What the job graph has in the table's place. A sink's row type ends with its metadata.
  virtual TableSpec SubstituteFor(TableUse use, const Type& row_type) = 0;
  // In place of the connector's InferRowType.
  virtual StatusOr<std::optional<Type>> InferRowType(const std::string& database, const TableSpec& table,
                                                     const Options& session) = 0;
};

}  // namespace weir
