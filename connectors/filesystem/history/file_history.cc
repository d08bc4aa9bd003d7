#include "connectors/filesystem/history/file_history.h"

#include <algorithm>
#include <map>

#include "common/base/work_pool.h"
#include "connectors/filesystem/history/file_stretch.h"
#include "connectors/filesystem/read/file_enumerator.h"
#include "connectors/filesystem/watch/known_files.h"
#include "weir/v1/connectors/file_source.pb.h"

namespace weir {
namespace {

bool StandsAt(const FileSplit& a, const FileSplit& b) {
  return a.offset == b.offset && (a.offset == 0 || a.decoder_state == b.decoder_state);
}

// By path and end, which tells the parts of a file apart.
using UnreadFiles = std::map<std::pair<std::string, uint64_t>, FileSplit>;

StatusOr<UnreadFiles> UnreadFilesOf(const Enumeration* stored) {
  UnreadFiles unread;
  if (stored == nullptr) return unread;
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileSplit> passed_over, PassedOverFiles(*stored));
  for (const FileSplit& file : passed_over) unread[{file.path, file.end}] = file;
  for (const Split& split : stored->splits) {
    WEIR_ASSIGN_OR_RETURN(const FileSplit file, FileSplit::FromSplit(split));
    unread[{file.path, file.end}] = file;
  }
  return unread;
}

// The origin lists all its files, as one that has been read leaves no other trace.
StatusOr<std::vector<FileStretch>> StretchesOfListed(const FileTable& table, const Period& period,
                                                     const EnumerationRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition origin, kFilePosition.Decode(period.origin));
  WEIR_ASSIGN_OR_RETURN(const UnreadFiles before, UnreadFilesOf(period.from));
  WEIR_ASSIGN_OR_RETURN(const UnreadFiles after, UnreadFilesOf(period.to));
  std::vector<FileStretch> stretches;
  for (const v1::FilePlace& place : origin.origin().places()) {
    FileStretch part = {.from = FileSplit::FromProto(place)};
    const UnreadFiles::key_type key = {part.from.path, part.from.end};
    if (!IsWanted(table, request.filters, part.from) || (period.from != nullptr && !before.contains(key))) continue;
    if (period.from != nullptr) part.from = before.at(key);
    if (const auto rest = after.find(key); rest != after.end()) {
      part.until = rest->second;
      part.from.stamp = rest->second.stamp;
      if (StandsAt(part.from, rest->second)) continue;
    }
    stretches.push_back(std::move(part));
  }
  return stretches;
}

StatusOr<KnownFiles> KnownFilesOf(const Enumeration* stored) {
  if (stored == nullptr) return KnownFiles();
  WEIR_ASSIGN_OR_RETURN(KnownFiles known, KnownFiles::Decode(stored->state));
  for (const Split& split : stored->splits) {
    WEIR_ASSIGN_OR_RETURN(FollowedFile lent, FollowedFile::FromSplit(split));
    known.files[lent.number] = std::move(lent.file);
  }
  return known;
}

StatusOr<std::vector<FileStretch>> StretchesOfWatched(const FileTable& table, const Period& period) {
  if (period.to == nullptr) return FailedPrecondition("the job has ended its input");
  WEIR_ASSIGN_OR_RETURN(const KnownFiles before, KnownFilesOf(period.from));
  WEIR_ASSIGN_OR_RETURN(const KnownFiles after, KnownFilesOf(period.to));
  // It does no harm if a file has gone that an earlier round has had in full.
  const uint64_t spent = std::ranges::count_if(before.files, [&](const auto& entry) {
    const KnownFile& file = entry.second;
    const bool may_grow = table.watch->on_change == OnChange::kAppend && !file.rotated;
    return !after.files.contains(entry.first) && file.place.offset > 0 && !file.unread && !file.unfinished && !may_grow;
  });
  if (after.losses > before.losses + spent) {
    return FailedPrecondition("{} file(s) were removed or overwritten after they were read, such as '{}'",
                              after.losses - before.losses - spent, after.last_loss);
  }
  std::vector<FileStretch> stretches;
  for (const auto& [number, file] : after.files) {
    const auto earlier = before.files.find(number);
    FileSplit from = earlier != before.files.end() ? earlier->second.place : FileSplit();
    if (StandsAt(from, file.place)) continue;
    from.path = file.place.path;
    from.partition = file.place.partition;
    from.stamp = file.place.stamp;
    stretches.push_back({std::move(from), file.place, file.edges});
  }
  return stretches;
}

class FileHistory final : public History {
 public:
  FileHistory(std::shared_ptr<const FileTable> table, const SourceTraits& traits)
      : History(traits, /*in_order=*/table->format->is_changelog()), table_(std::move(table)) {}

  [[nodiscard]] std::string OriginOf(const Enumeration& first) const override {
    v1::FilePosition origin;
    v1::FilePlaces& listed = *origin.mutable_origin();
    for (const Split& split : first.splits) FileSplit::FromSplit(split).value().ToProto(listed.add_places());
    return kFilePosition.Encode(origin);
  }

  [[nodiscard]] StatusOr<std::vector<Split>> SplitsOf(const Period& period,
                                                      const EnumerationRequest& request) const override {
    if (period.origin.empty())
      return FailedPrecondition("release 0.1 began the job, and kept no account of the files that it read");
    WEIR_ASSIGN_OR_RETURN(const std::vector<FileStretch> stretches, table_->watch
                                                                        ? StretchesOfWatched(*table_, period)
                                                                        : StretchesOfListed(*table_, period, request));
    constexpr size_t kObjectsAtOnce = 16;
    WorkPool checkers(table_->files->is_object_store() ? kObjectsAtOnce : 1);
    WEIR_RETURN_IF_ERROR(
        checkers.ForEach(stretches.size(), [&](size_t i) { return stretches[i].Open(*table_).status(); }));
    std::vector<Split> splits;
    for (const FileStretch& part : stretches) {
      // The ids sort in the order of the files, so a restore keeps it.
      std::string id = fmt::format("{:08} {}", splits.size(), part.from.path);
      splits.emplace_back(part.ToSplit()).id = std::move(id);
    }
    return splits;
  }

  [[nodiscard]] std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return MakeStretchReader(table_, request);
  }

 private:
  const std::shared_ptr<const FileTable> table_;
};

}  // namespace

std::unique_ptr<History> MakeFileHistory(std::shared_ptr<const FileTable> table, const SourceTraits& traits) {
  if (traits.versioning != Versioning::kNone) return nullptr;
  return std::make_unique<FileHistory>(std::move(table), traits);
}

}  // namespace weir
