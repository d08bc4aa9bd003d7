// Where a reader is in one file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/connector/split.h"
#include "common/connector/stored_form.h"
#include "common/storage/file_system.h"
#include "connectors/filesystem/read/content_mark.h"

namespace weir {

namespace v1 {
class FilePlace;
class FilePosition;
class FileStamp;
}  // namespace v1

// Changes whenever the file does.
struct FileStamp {
  uint64_t size = 0;
  Millis modified = 0;
  uint64_t identity = 0;

  static FileStamp Of(const FileInfo& info) { return {info.size, info.modified, info.identity}; }
  // For contents that cannot be compared: whether a file with the other stamp is this one, or a copy on another disk.
  [[nodiscard]] bool MayBeSameAs(const FileStamp& other, const FileSystem& files) const;
  friend bool operator==(const FileStamp& a, const FileStamp& b) = default;

  void ToProto(v1::FileStamp* proto) const;
  static FileStamp FromProto(const v1::FileStamp& proto);
};

// The lower versions are those of old_positions.cc.
inline constexpr StoredForm<v1::FilePosition> kFilePosition{.what = "the stored position in a file", .version = 4};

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
  // A split with this file's name and weight.
  [[nodiscard]] Split WithPosition(std::string id, const v1::FilePosition& position) const;
  void ToProto(v1::FilePlace* proto) const;
  static FileSplit FromProto(const v1::FilePlace& proto);
};

// The error for a v1::FilePosition of the wrong kind.
Status PositionOfOtherTable();

}  // namespace weir
