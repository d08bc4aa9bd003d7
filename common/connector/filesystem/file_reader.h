// Reads one file of a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/connector.h"
#include "common/connector/filesystem/file_split.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// How to reach a file's bytes.
struct FileAccess {
  // If null, the split's path is opened.
  std::shared_ptr<ReadableFile> file;
  // Its last record may be half written. At the end of what there is, the reader gives a `ready_at_us`
  // rather than ending, and may be asked again at any time.
  bool growing = false;
};

std::vector<Field> FileMetadataFields();

StatusOr<std::unique_ptr<SplitReader>> OpenFileReader(std::shared_ptr<const FileTable> table, FileSplit split,
                                                      const ReadRequest& request, FileAccess access = {});

}  // namespace weir
