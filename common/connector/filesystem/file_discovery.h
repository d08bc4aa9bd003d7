// Watches a table under 'ignore' or 'append', where each file is a split of its own.
#pragma once

#include <memory>

#include "common/connector/filesystem/file_split.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// The reader gives no rows, only the splits that it discovers.
std::unique_ptr<SplitReader> OpenFileDiscovery(std::shared_ptr<const FileTable> table, WatchProgress progress);

}  // namespace weir
