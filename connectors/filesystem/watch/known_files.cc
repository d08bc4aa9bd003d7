#include "connectors/filesystem/watch/known_files.h"

#include <algorithm>
#include <array>

#include "connectors/filesystem/read/file_names.h"

namespace weir {
namespace {

// In the order of their bits.
constexpr std::array kFlags = {&KnownFile::unread, &KnownFile::unfinished, &KnownFile::ends_in_line,
                               &KnownFile::rotated, &KnownFile::vacated};
constexpr uint8_t kHasEdges = 0x80;

StatusOr<KnownFile> FromOldSplit(const Split& split) {
  ByteReader reader(split.position);
  const bool is_tail = reader.Fixed<FileSplitKind>() == FileSplitKind::kTail;
  WEIR_ASSIGN_OR_RETURN(FileSplit place,
                        FileSplit::FromSplit({split.id, is_tail ? std::string(reader.Sized()) : split.position}));
  if (!is_tail) return KnownFile{std::move(place)};
  KnownFile file = {
      .place = std::move(place), .edges = reader.Fixed<uint64_t>(), .rotated = reader.Fixed<uint8_t>() != 0};
  if (!reader.ok()) return UnknownPosition(split);
  return file;
}

}  // namespace

Split KnownFiles::ToSplit() const {
  Split split = {.id = "the list of files"};
  PutFixed(split.position, FileSplitKind::kKnownFiles);
  PutFixed<uint8_t>(split.position, started ? 1 : 0);
  PutFixed(split.position, next_number);
  for (const auto& [number, file] : files) {
    uint8_t flags = file.edges ? kHasEdges : 0;
    for (size_t bit = 0; bit < kFlags.size(); ++bit) flags |= file.*kFlags[bit] ? 1U << bit : 0;
    PutFixed(split.position, number);
    PutSized(split.position, file.place.ToSplit().position);
    PutFixed(split.position, flags);
    if (file.edges) PutFixed(split.position, *file.edges);
  }
  return split;
}

StatusOr<KnownFiles> KnownFiles::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  if (reader.Fixed<FileSplitKind>() != FileSplitKind::kKnownFiles) return UnknownPosition(split);
  KnownFiles known = {.started = reader.Fixed<uint8_t>() != 0, .next_number = reader.Fixed<uint64_t>()};
  while (!reader.rest().empty()) {
    KnownFile& file = known.files[reader.Fixed<uint64_t>()];
    WEIR_ASSIGN_OR_RETURN(file.place, FileSplit::FromSplit({split.id, std::string(reader.Sized())}));
    const auto flags = reader.Fixed<uint8_t>();
    for (size_t bit = 0; bit < kFlags.size(); ++bit) file.*kFlags[bit] = (flags & (1U << bit)) != 0;
    if ((flags & kHasEdges) != 0) file.edges = reader.Fixed<uint64_t>();
  }
  if (!reader.ok()) return UnknownPosition(split);
  return known;
}

Split FollowedFile::ToSplit() const {
  Split split = {.id = fmt::format("watched file {}", number)};
  PutFixed(split.position, FileSplitKind::kFollowed);
  PutFixed(split.position, number);
  PutSized(split.position, path);
  return split;
}

StatusOr<FollowedFile> FollowedFile::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  const auto kind = reader.Fixed<FileSplitKind>();
  FollowedFile file = {reader.Fixed<uint64_t>(), std::string(reader.Sized())};
  if (kind != FileSplitKind::kFollowed || !reader.ok()) return UnknownPosition(split);
  return file;
}

StatusOr<std::vector<Split>> MigrateWatch(std::vector<Split> splits) {
  const auto watch = std::ranges::find(splits, FileSplitKind::kWatch, KindOf);
  if (watch == splits.end()) return splits;
  WEIR_ASSIGN_OR_RETURN(WatchProgress progress, WatchProgress::FromSplit(*watch));
  const Millis own_watermark = watch->watermark;
  splits.erase(watch);

  // A path has two files after a rotation that was not yet seen.
  std::multimap<std::string, std::pair<KnownFile, Millis>> begun;
  std::vector<FileSplit> order;
  for (const Split& split : splits) {
    WEIR_ASSIGN_OR_RETURN(const KnownFile file, FromOldSplit(split));
    progress.taken.erase(file.place.path);
    order.push_back(file.place);
    begun.emplace(file.place.path, std::pair(file, split.watermark));
  }
  SortAsLog(order);

  KnownFiles known = {.started = progress.started};
  for (const auto& [path, stamp] : progress.taken)
    known.files[known.next_number++] = {.place = {.path = path, .stamp = stamp, .offset = stamp.size}, .unread = false};
  splits.clear();
  for (const FileSplit& place : order) {
    auto [file, watermark] = begun.extract(place.path).mapped();
    splits.push_back(FollowedFile{known.next_number, place.path}.ToSplit());
    splits.back().watermark = watermark;
    known.files[known.next_number++] = std::move(file);
  }
  splits.push_back(known.ToSplit());
  splits.back().watermark = own_watermark;
  return splits;
}

}  // namespace weir
