// Watches a table under 'reread' or 'diff', and reads it version by version. See Versioning.
#pragma once

#include <memory>

#include "common/connector/filesystem/file_split.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// Under 'diff' a version is all files, and under 'reread' those that have changed. One that cannot be read
// is an error only if it is the first. A reader that is opened again begins its version again.
std::unique_ptr<SplitReader> OpenVersionReader(std::shared_ptr<const FileTable> table, WatchProgress progress,
                                               const ReadRequest& request);

}  // namespace weir
