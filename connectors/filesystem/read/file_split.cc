#include "connectors/filesystem/read/file_split.h"

#include <algorithm>

#include "weir/v1/connectors/file_source.pb.h"

namespace weir {

bool FileStamp::MayBeSameAs(const FileStamp& other, const FileSystem& files) const {
  if (files.is_object_store()) return identity == other.identity;
  return size == other.size && (identity != other.identity || modified == other.modified);
}

void FileStamp::ToProto(v1::FileStamp* proto) const {
  proto->set_size(size);
  proto->set_modified_ms(modified);
  proto->set_identity(identity);
}

FileStamp FileStamp::FromProto(const v1::FileStamp& proto) {
  return {proto.size(), proto.modified_ms(), proto.identity()};
}

void FileSplit::ToProto(v1::FilePlace* proto) const {
  proto->set_path(path);
  proto->set_partition(partition);
  stamp.ToProto(proto->mutable_stamp());
  proto->set_offset(offset);
  proto->set_decoder_state(decoder_state);
  if (end != UINT64_MAX) proto->set_end(end);
  proto->set_line(line);
  if (!mark) return;
  proto->mutable_mark()->set_from(mark->from);
  proto->mutable_mark()->set_blocks(mark->blocks);
  proto->mutable_mark()->set_rest(mark->rest);
}

FileSplit FileSplit::FromProto(const v1::FilePlace& proto) {
  FileSplit file = {.path = proto.path(),
                    .partition = proto.partition(),
                    .stamp = FileStamp::FromProto(proto.stamp()),
                    .offset = proto.offset(),
                    .decoder_state = proto.decoder_state(),
                    .end = proto.has_end() ? proto.end() : UINT64_MAX,
                    .line = proto.line()};
  if (proto.has_mark()) file.mark = {proto.mark().from(), proto.mark().blocks(), proto.mark().rest()};
  return file;
}

Split FileSplit::WithPosition(std::string id, const v1::FilePosition& position) const {
  const uint64_t last = std::min(stamp.size, end);
  return {.id = std::move(id),
          .position = kFilePosition.Encode(position),
          .weight = last - std::min(last, offset) + 1,
          .name = fmt::format("the file '{}'", path)};
}

Split FileSplit::ToSplit() const {
  v1::FilePosition position;
  ToProto(position.mutable_place());
  return WithPosition(end == UINT64_MAX ? path : fmt::format("{} up to byte {}", path, end), position);
}

StatusOr<FileSplit> FileSplit::FromSplit(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition position, kFilePosition.Decode(split.position));
  if (!position.has_place()) return PositionOfOtherTable();
  return FromProto(position.place());
}

Status PositionOfOtherTable() {
  return DataLoss("{} does not suit this table; were its options changed?", kFilePosition.what);
}

}  // namespace weir
