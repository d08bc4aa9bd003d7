#include "connectors/filesystem/read/file_split.h"

#include <algorithm>

namespace weir {

bool FileStamp::MayBeSameAs(const FileStamp& other, const FileSystem& files) const {
  if (files.is_object_store()) return identity == other.identity;
  return size == other.size && (identity != other.identity || modified == other.modified);
}

Split FileSplit::ToSplit() const {
  const uint64_t last = std::min(stamp.size, end);
  Split split = {.id = end == UINT64_MAX ? path : fmt::format("{} up to byte {}", path, end),
                 .weight = last - std::min(last, offset) + 1};
  PutFixed(split.position, mark ? FileSplitKind::kMarkedFile : FileSplitKind::kFile);
  PutSized(split.position, path);
  PutSized(split.position, partition);
  PutFixed(split.position, stamp);
  PutFixed(split.position, offset);
  PutSized(split.position, decoder_state);
  PutFixed(split.position, end);
  PutFixed(split.position, line);
  if (mark) PutFixed(split.position, *mark);
  return split;
}

StatusOr<FileSplit> FileSplit::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  const auto kind = reader.Fixed<FileSplitKind>();
  FileSplit file = {.path = std::string(reader.Sized()),
                    .partition = std::string(reader.Sized()),
                    .stamp = reader.Fixed<FileStamp>(),
                    .offset = reader.Fixed<uint64_t>(),
                    .decoder_state = std::string(reader.Sized()),
                    .end = reader.Fixed<uint64_t>(),
                    .line = reader.Fixed<uint64_t>()};
  if (kind == FileSplitKind::kMarkedFile) file.mark = reader.Fixed<ContentMark>();
  if ((kind != FileSplitKind::kFile && !file.mark) || !reader.ok()) return UnknownPosition(split);
  return file;
}

Split WatchProgress::ToSplit() const {
  Split split = {.id = "the list of files"};
  PutFixed(split.position, FileSplitKind::kWatch);
  PutFixed<uint8_t>(split.position, started ? 1 : 0);
  for (const auto& [path, stamp] : taken) {
    PutSized(split.position, path);
    PutFixed(split.position, stamp);
  }
  return split;
}

StatusOr<WatchProgress> WatchProgress::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  const auto kind = reader.Fixed<FileSplitKind>();
  WatchProgress progress = {.started = reader.Fixed<uint8_t>() != 0};
  while (!reader.rest().empty()) {
    std::string path(reader.Sized());
    progress.taken.emplace(std::move(path), reader.Fixed<FileStamp>());
  }
  if (kind != FileSplitKind::kWatch || !reader.ok()) return UnknownPosition(split);
  return progress;
}

Status UnknownPosition(const Split& split) {
  return DataLoss("the stored position of '{}' does not suit this table; were its options changed?", split.id);
}

}  // namespace weir
