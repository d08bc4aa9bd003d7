#include "connectors/filesystem/read/old_positions.h"

#include <algorithm>

#include "connectors/filesystem/read/file_enumerator.h"
#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/watch/known_files.h"

namespace weir {
namespace {

// The first byte of an old position. Its fields follow one after another.
enum class Kind : uint8_t {
  kFile = 1,
  // A file under 'append'.
  kTail = 2,
  // The files that a watch has taken.
  kWatch = 3,
};

Kind KindOf(const Split& split) { return ByteReader(split.position).Fixed<Kind>(); }

StatusOr<FileSplit> ReadPlace(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto kind = reader.Fixed<Kind>();
  FileSplit file = {.path = std::string(reader.Sized()),
                    .partition = std::string(reader.Sized()),
                    .stamp = reader.Fixed<FileStamp>(),
                    .offset = reader.Fixed<uint64_t>(),
                    .decoder_state = std::string(reader.Sized()),
                    .end = reader.Fixed<uint64_t>(),
                    .line = reader.Fixed<uint64_t>()};
  if (kind != Kind::kFile || !reader.ok()) return PositionOfOtherTable();
  return file;
}

StatusOr<WatchProgress> ReadProgress(const Split& split) {
  ByteReader reader(split.position);
  const auto kind = reader.Fixed<Kind>();
  WatchProgress progress = {.started = reader.Fixed<uint8_t>() != 0};
  while (!reader.rest().empty()) {
    std::string path(reader.Sized());
    progress.taken.emplace(std::move(path), reader.Fixed<FileStamp>());
  }
  if (kind != Kind::kWatch || !reader.ok()) return PositionOfOtherTable();
  return progress;
}

StatusOr<KnownFile> ReadBegunFile(const Split& split) {
  ByteReader reader(split.position);
  const bool is_tail = reader.Fixed<Kind>() == Kind::kTail;
  KnownFile file = {.watermark = split.watermark};
  WEIR_ASSIGN_OR_RETURN(file.place, ReadPlace(is_tail ? reader.Sized() : split.position));
  if (!is_tail) return file;
  file.edges = reader.Fixed<uint64_t>();
  file.rotated = reader.Fixed<uint8_t>() != 0;
  if (!reader.ok()) return PositionOfOtherTable();
  return file;
}

// `list` has the stamps of all files, and there is a split for each that was not read to its end.
StatusOr<KnownFiles> ReadTakenAndBegunFiles(const Split& list, const std::vector<Split>& splits) {
  WEIR_ASSIGN_OR_RETURN(WatchProgress progress, ReadProgress(list));
  // A path has two files after a rotation that was not yet seen.
  std::multimap<std::string, KnownFile> begun;
  std::vector<FileSplit> order;
  for (const Split& split : splits) {
    WEIR_ASSIGN_OR_RETURN(const KnownFile file, ReadBegunFile(split));
    progress.taken.erase(file.place.path);
    order.push_back(file.place);
    begun.emplace(file.place.path, file);
  }
  SortAsLog(order);
  KnownFiles known = {.started = progress.started};
  for (const auto& [path, stamp] : progress.taken)
    known.files[known.next_number++] = {.place = {.path = path, .stamp = stamp, .offset = stamp.size}, .unread = false};
  for (const FileSplit& place : order) known.files[known.next_number++] = begun.extract(place.path).mapped();
  return known;
}

Status MigrateWatch(OnChange on_change, Enumeration& stored) {
  const auto found = std::ranges::find(stored.splits, Kind::kWatch, KindOf);
  if (found == stored.splits.end()) return PositionOfOtherTable();
  Split list = *found;
  stored.splits.erase(found);
  const std::vector<Split> others = std::exchange(stored.splits, {});
  if (on_change == OnChange::kDiff) {
    WEIR_ASSIGN_OR_RETURN(const WatchProgress progress, ReadProgress(list));
    list.position = progress.Encode();
  } else {
    WEIR_ASSIGN_OR_RETURN(const KnownFiles known, ReadTakenAndBegunFiles(list, others));
    list.position = known.Encode();
  }
  if (on_change == OnChange::kDiff || on_change == OnChange::kReread) {
    stored.splits = {std::move(list)};
  } else {
    stored.state = std::move(list.position);
  }
  return OkStatus();
}

// Its files were splits of their own, in no order.
Status MigrateLog(std::vector<Split>& splits) {
  std::vector<FileSplit> files;
  for (const Split& split : splits) {
    WEIR_ASSIGN_OR_RETURN(files.emplace_back(), ReadPlace(split.position));
  }
  SortAsLog(files);
  const Millis watermark = splits[0].watermark;
  splits = SplitsOfLog(files);
  // Only the last file's watermark counts.
  if (files.size() == 1 && files[0].offset > 0) splits[0].watermark = watermark;
  return OkStatus();
}

}  // namespace

Status MigrateOldPositions(const FileTable& table, Enumeration& stored) {
  if (stored.splits.empty() || KindOf(stored.splits[0]) > Kind::kWatch) return OkStatus();
  if (table.watch) return MigrateWatch(table.watch->on_change, stored);
  if (table.format->is_changelog()) return MigrateLog(stored.splits);
  for (Split& split : stored.splits) {
    WEIR_ASSIGN_OR_RETURN(const FileSplit file, ReadPlace(split.position));
    const Millis watermark = split.watermark;
    split = file.ToSplit();
    split.watermark = watermark;
  }
  return OkStatus();
}

}  // namespace weir
