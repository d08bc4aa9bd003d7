// Decides whether a watched file has ended, or its writer has only stalled.
#pragma once

#include <optional>

#include "connectors/filesystem/read/file_reader.h"

namespace weir {

// Whether a file has been unchanged for so long that only a writer that is known of will add to it.
bool IsLongStill(const FileStamp& stamp);

// Whether nothing more is expected of the file.
bool IsLeftAlone(const FileTable& table, ReadableFile& file, const FileStamp& stamp);

// Reads on as if a growing file ended with the bytes that are there. Unless that is `certain`, it gives nothing where
// it would make a row or an error of what may be half a record. The reader is then of no more use.
// REQUIRES: the reader has given all whole records.
StatusOr<std::optional<ReadResult>> ReadEnding(FileReader& reader, size_t max_rows, bool certain);

}  // namespace weir
