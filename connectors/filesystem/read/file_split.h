// Where a reader is in one file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/bytes.h"
#include "common/connector/source.h"
#include "common/storage/file_system.h"
#include "connectors/filesystem/read/content_mark.h"

namespace weir {

// Changes whenever the file does.
struct FileStamp {
  uint64_t size = 0;
  Millis modified = 0;
  uint64_t identity = 0;

  static FileStamp Of(const FileInfo& info) { return {info.size, info.modified, info.identity}; }
  // For contents that cannot be compared: whether a file with the other stamp is this one, or a copy on another disk.
  [[nodiscard]] bool MayBeSameAs(const FileStamp& other, const FileSystem& files) const;
  friend bool operator==(const FileStamp& a, const FileStamp& b) = default;
};

// The first byte of a split's position. A stored format: a new layout needs a new number.
enum class FileSplitKind : uint8_t {
  // A FileSplit without a mark.
  kFile = 1,
  // Only release 0.1 wrote it, for a file under 'append'.
  kTail = 2,
  kWatch = 3,
  kMarkedFile = 4,
  kKnownFiles = 5,
  kFollowed = 6,
  kLog = 7,
};

inline FileSplitKind KindOf(const Split& split) { return ByteReader(split.position).Fixed<FileSplitKind>(); }

// What is left of a file, or of a part of one.
struct FileSplit {
  std::string path;
  // Relative to the table's directory. Empty if the table has no partitions.
  std::string partition;
  // When the file was listed, or last opened.
  FileStamp stamp;
  // Of the next record in the file's ByteStream, and what its decoder knows there.
  uint64_t offset = 0;
  std::string decoder_state;
  // Where the next part begins.
  uint64_t end = UINT64_MAX;
  // Of the next record, if the table keeps dead letters.
  uint64_t line = 1;
  // Of what lies before the offset. Absent before the first read, and from release 0.1.
  std::optional<ContentMark> mark;

  [[nodiscard]] bool is_part() const { return end != UINT64_MAX || (mark && mark->from > 0); }
  [[nodiscard]] Split ToSplit() const;
  static StatusOr<FileSplit> FromSplit(const Split& split);
};

// The position of the split that watches a table under 'diff'.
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
