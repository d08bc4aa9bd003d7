// A part of a file that a job has read, and its reading for a backfill.
#pragma once

#include <memory>
#include <optional>

#include "common/connector/reader.h"
#include "connectors/filesystem/file_table.h"
#include "connectors/filesystem/read/file_split.h"

namespace weir {

struct FileStretch {
  // It has the file's latest path and stamp.
  FileSplit from;
  // If absent, it goes to the end of `from`.
  std::optional<FileSplit> until;
  // As in KnownFile.
  std::optional<uint64_t> edges;

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<FileStretch> FromSplit(const Split& split);

  // FailedPrecondition if the file is gone, or has changed in any way but that a watched one has grown or has another
  // name in its directory.
  [[nodiscard]] StatusOr<std::shared_ptr<ReadableFile>> Open(const FileTable& table) const;
};

std::unique_ptr<Reader> MakeStretchReader(std::shared_ptr<const FileTable> table, const ReadRequest& request);

}  // namespace weir
