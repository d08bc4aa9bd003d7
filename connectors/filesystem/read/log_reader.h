// Reads a change log that lies in several files. They are one split, so that one subtask reads them in turn.
#pragma once

#include <memory>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

// REQUIRES: there is a file.
Split LogOf(std::vector<FileSplit> files);
// Those that are left, in order.
StatusOr<std::vector<FileSplit>> FilesOfLog(const Split& split);

// Any file may hold the earliest times, so the watermark stands still until the last one.
StatusOr<std::unique_ptr<SplitReader>> OpenLogReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                     const ReadRequest& request);

}  // namespace weir
