#include "connectors/filesystem/watch/file_ending.h"

#include <cstdlib>

namespace weir {

// A time far in the future is as old as its clock is wrong.
bool IsLongStill(const FileStamp& stamp) {
  constexpr Millis kLongestStall = 15'000;
  return std::abs(WallMillis() - stamp.modified) >= kLongestStall;
}

bool IsLeftAlone(const FileTable& table, ReadableFile& file, const FileStamp& stamp) {
  return table.files->is_object_store() || (IsLongStill(stamp) && !file.IsBeingWritten());
}

StatusOr<std::optional<ReadResult>> ReadEnding(FileReader& reader, size_t max_rows, bool certain) {
  certain |= reader.ending() == StreamEnd::kSealed;
  reader.StopGrowing();
  StatusOr<ReadResult> result = reader.Read(max_rows);
  if (!certain && absl::IsInvalidArgument(result.status())) return std::nullopt;
  WEIR_RETURN_IF_ERROR(result.status());
  if (!certain && (result->batch.size > 0 || result->bad_rows > 0) && !reader.ends_line()) return std::nullopt;
  return *std::move(result);
}

}  // namespace weir
