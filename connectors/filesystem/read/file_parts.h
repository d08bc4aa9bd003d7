// Cuts large files into parts, so that all subtasks have something to read.
#pragma once

#include <memory>
#include <vector>

#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

// The place behind the first row, where the decoder knows the header and the delimiter.
StatusOr<FileSplit> AfterFirstRow(const std::shared_ptr<const FileTable>& table, const FileSplit& whole,
                                  const std::shared_ptr<ReadableFile>& file);

// A file stays whole unless it is plain UTF-8 in which its format can prove where a record starts.
std::vector<FileSplit> CutIntoParts(const std::shared_ptr<const FileTable>& table, const std::vector<FileSplit>& files,
                                    int parallelism);

}  // namespace weir
