#include "connectors/filesystem/watch/file_likeness.h"

#include <algorithm>
#include <array>

#include "connectors/filesystem/read/file_names.h"

namespace weir {

StatusOr<std::shared_ptr<ReadableFile>> OpenSame(const FileTable& table, const FileSplit& file) {
  StatusOr<std::shared_ptr<ReadableFile>> opened = table.files->OpenForRead(file.path);
  if (absl::IsNotFound(opened.status())) return nullptr;
  WEIR_RETURN_IF_ERROR(opened.status());
  WEIR_ASSIGN_OR_RETURN(const FileInfo info, (*opened)->Stat());
  return info.identity == file.stamp.identity ? *opened : nullptr;
}

StatusOr<uint64_t> HashEdges(ReadableFile& file, uint64_t size) {
  const size_t each = std::min<uint64_t>(size, 512);
  std::string bytes(2 * each, '\0');
  WEIR_RETURN_IF_ERROR(file.ReadAt(0, std::span(bytes).first(each)).status());
  WEIR_RETURN_IF_ERROR(file.ReadAt(size - each, std::span(bytes).last(each)).status());
  return HashBytes(bytes);
}

StatusOr<bool> IsIntact(const KnownFile& known, ReadableFile& file) {
  const FileStamp& stamp = known.place.stamp;
  WEIR_ASSIGN_OR_RETURN(const FileInfo now, file.Stat());
  if (FileStamp::Of(now) == stamp) return true;
  if (now.size < stamp.size || !known.edges) return false;
  WEIR_ASSIGN_OR_RETURN(const uint64_t edges, HashEdges(file, stamp.size));
  return edges == *known.edges;
}

StatusOr<Likeness> Compare(const FileTable& table, const KnownFile& known, const FileSplit& found,
                           const std::shared_ptr<ReadableFile>& file) {
  const FileSplit& place = known.place;
  // Release 0.1 stored no marks.
  if (!place.mark && place.offset > 0) {
    WEIR_ASSIGN_OR_RETURN(const bool is_intact,
                          known.edges ? IsIntact(known, *file) : place.stamp.MayBeSameAs(found.stamp, *table.files));
    if (!is_intact) return Likeness();
    return Likeness{found.stamp.size == place.stamp.size ? Likeness::kSame : Likeness::kLonger};
  }
  const StatusOr<std::unique_ptr<ByteStream>> stream = OpenByteStream(file, found.path, table.format->charset());
  if (absl::IsUnimplemented(stream.status())) return Likeness();
  WEIR_RETURN_IF_ERROR(stream.status());
  WEIR_ASSIGN_OR_RETURN(const ContentHasher contents, ContentHasher::Over(**stream, 0, place.offset));
  const bool is_shorter = contents.end() < place.offset;
  if (!is_shorter && place.mark && contents.mark() != *place.mark) return Likeness();
  std::array<char, ByteStream::kMinRead> next{};
  const StatusOr<size_t> more = (*stream)->Read(next);
  if (!more.ok() && !absl::IsInvalidArgument(more.status())) return more.status();
  // A packer makes its file before it writes to it.
  const bool is_cut_short = !more.ok() || (found.stamp.size == 0 && IsPacked(found.path));
  if (is_shorter) return Likeness{Likeness::kShorter, contents, is_cut_short};
  return Likeness{more.value_or(0) > 0 ? Likeness::kLonger : Likeness::kSame, contents, is_cut_short};
}

bool MayBeHeir(const FileSplit& known, const FileSplit& found, bool is_listed) {
  const auto name_of = [](std::string_view path) { return path.substr(path.rfind('/') + 1); };
  const std::string_view name = name_of(known.path);
  if (IsEarlierName(known.path, found.path)) return true;
  if (known.offset == 0) return false;
  if (found.path == known.path) return true;
  // A move to another disk keeps these.
  if (name_of(found.path) == name && found.stamp.size == known.stamp.size &&
      found.stamp.modified == known.stamp.modified)
    return true;
  const bool is_repacked = IsPacked(found.path) != IsPacked(known.path);
  return is_repacked && (is_listed || FirstName(found.path) == FirstName(known.path));
}

}  // namespace weir
