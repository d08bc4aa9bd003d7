// Follows a file that grows, through renames and truncations.
#pragma once

#include <memory>

#include "common/connector/filesystem/file_split.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// Its id is that of the file's identity, so a file that is renamed is not taken for a new one.
Split TailOf(const FileSplit& file);
StatusOr<FileSplit> FileOfTail(const Split& split);

// It ends once its file has been no part of the table, and has not grown, for a monitor interval.
StatusOr<std::unique_ptr<SplitReader>> OpenTailReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                      const ReadRequest& request);

}  // namespace weir
