// Reads one file of a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/connector/source.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/suspended_files.h"

namespace weir {

// How to reach a file's bytes.
struct FileAccess {
  // If null, the split's path is opened, and the reader fails rather than join rows of two editions of the file.
  std::shared_ptr<ReadableFile> file;
  // Its last record may be half written. At the end of what there is, the reader gives a `ready_at_us`
  // rather than ending, and may be asked again at any time.
  bool growing = false;
  // If not null, it must outlive the reader, which goes on from there if it can, and leaves its stream there when it is
  // suspended.
  SuspendedFiles* suspended = nullptr;
};

class FileReader : public SplitReader {
 public:
  [[nodiscard]] virtual FileSplit place() const = 0;
  [[nodiscard]] Split Remaining() const final { return place().ToSplit(); }

  // For a growing file, once the reader has given a `ready_at_us`.
  [[nodiscard]] virtual StreamEnd ending() const = 0;
  // Whether bytes are left that make no whole record.
  [[nodiscard]] virtual bool has_rest() const = 0;
  // Lets the file end with the bytes that are there.
  virtual void StopGrowing() = 0;
  // Whether the last byte that was decoded is a line break.
  [[nodiscard]] virtual bool ends_line() const = 0;
};

std::vector<Field> FileMetadataFields();

StatusOr<std::unique_ptr<FileReader>> OpenFileReader(std::shared_ptr<const FileTable> table, FileSplit split,
                                                     const ReadRequest& request, FileAccess access = {});

}  // namespace weir
