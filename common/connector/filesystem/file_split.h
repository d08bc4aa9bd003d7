// Where a reader is in one file.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/base/bytes.h"
#include "common/connector/connector.h"
#include "common/storage/file_system.h"

namespace weir {

// Changes whenever the file does.
struct FileStamp {
  uint64_t size = 0;
  Millis modified = 0;
  uint64_t identity = 0;

  static FileStamp Of(const FileInfo& info) { return {info.size, info.modified, info.identity}; }
  friend bool operator==(const FileStamp& a, const FileStamp& b) = default;
};

// The first byte of a split's position. A stored format: a new layout needs a new number.
enum class FileSplitKind : uint8_t { kFile = 1, kTail = 2, kWatch = 3 };

// What is left of a file, or of a part of one.
struct FileSplit {
  std::string path;
  // Relative to the table's directory. Empty if the table has no partitions.
  std::string partition;
  // When the file was listed.
  FileStamp stamp;
  // Of the next record in the file's ByteStream, and what its decoder knows there.
  uint64_t offset = 0;
  std::string decoder_state;
  // Where the next part begins.
  uint64_t end = UINT64_MAX;
  // Of the next record, if the table keeps dead letters.
  uint64_t line = 1;

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<FileSplit> FromSplit(const Split& split);
};

// The position of the split that watches a table.
struct WatchProgress {
  // The files that were there at first have been dealt with.
  bool started = false;
  // By path, as each file was when it was last taken.
  std::map<std::string, FileStamp> taken;

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<WatchProgress> FromSplit(const Split& split);
};

Status UnknownPosition(const Split& split);

}  // namespace weir
