// Reads one file of a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/connector.h"
#include "common/connector/filesystem/file_table.h"

namespace weir {

// What is left of a file.
struct FileSplit {
  std::string path;
  // Relative to the table's directory. Empty if the table has no partitions.
  std::string partition;
  // When the file was listed.
  uint64_t size = 0;
  Millis modified = 0;
  // Of the next record in the file's ByteStream, and what its decoder knows there.
  uint64_t offset = 0;
  std::string decoder_state;

  Split ToSplit() const;
  static StatusOr<FileSplit> FromSplit(const Split& split);
};

std::vector<Field> FileMetadataFields();

StatusOr<std::unique_ptr<SplitReader>> OpenFileReader(std::shared_ptr<const FileTable> table, FileSplit split,
                                                      const ReadRequest& request);

}  // namespace weir
