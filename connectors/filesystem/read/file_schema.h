// The columns of a table that declares none.
#pragma once

#include "common/base/options/options.h"
#include "common/connector/table.h"
#include "common/format/table_options.h"

namespace weir {

// Reads the starts of the table's first files. Partition keys come last, as strings.
StatusOr<Type> InferFileRowType(const TableSpec& table, TableOptions& options, const Options& session);

}  // namespace weir
