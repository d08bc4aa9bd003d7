#pragma once

#include "common/connector/enumerator.h"
#include "connectors/filesystem/file_table.h"

namespace weir {

// Rewrites the splits that release 0.1 stored in today's form, and leaves others alone. DataLoss if they are
// damaged, or of a table with other options.
Status MigrateOldPositions(const FileTable& table, Enumeration& stored);

}  // namespace weir
