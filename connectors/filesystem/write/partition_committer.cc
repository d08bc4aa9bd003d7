#include "connectors/filesystem/write/partition_committer.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir {

void PartitionProgress::Serialize(std::string& out) const {
  PutFixed(out, clock);
  PutFixed<uint8_t>(out, last ? 1 : 0);
  PutFixed<uint32_t>(out, waiting.size());
  for (const auto& [partition, due] : waiting) {
    PutSized(out, partition);
    PutFixed(out, due);
  }
}

PartitionProgress PartitionProgress::Deserialize(ByteReader& reader) {
  PartitionProgress progress = {.clock = reader.Fixed<Millis>(), .last = reader.Fixed<uint8_t>() != 0};
  for (auto count = reader.Fixed<uint32_t>(); count > 0 && reader.ok(); --count) {
    const std::string_view partition = reader.Sized();
    progress.waiting.emplace(partition, reader.Fixed<Millis>());
  }
  return progress;
}

PartitionCommitter::PartitionCommitter(std::shared_ptr<const FileTable> table, const StagingArea& staging,
                                       const WriteRequest& request)
    : table_(std::move(table)),
      staging_(staging),
      subtask_(request.subtask),
      parallelism_(request.parallelism),
      posts_(staging.PathOf(staging.HiddenName("partitions"))) {}

Status PartitionCommitter::Touch(const std::string& partition) {
  if (table_->commit.success_file.empty()) return OkStatus();
  if (const auto known = waiting_.find(partition); known != waiting_.end()) {
    known->second.touched = true;
    return OkStatus();
  }
  WEIR_ASSIGN_OR_RETURN(const Millis due, DueTime(partition));
  waiting_[partition] = {.due = std::min(due, kMaxTime - 1), .touched = true};
  return OkStatus();
}

StatusOr<Millis> PartitionCommitter::DueTime(const std::string& partition) const {
  const PartitionCommitPolicy& policy = table_->commit;
  // A table without partitions is complete when its input ends.
  if (partition.empty()) return kMaxTime;
  if (!policy.by_partition_time) return SaturatingAdd(WallMillis() - 1, policy.delay);

  const std::span<const Field> keys = table_->partitioning.keys();
  const std::vector<std::string> values = table_->partitioning.ValuesOf(partition);
  std::string text;
  for (std::string_view rest = policy.time_pattern; !rest.empty();) {
    // The longest name counts, as one key's may start another's.
    std::optional<size_t> found;
    for (size_t key = 0; key < keys.size() && rest.front() == '$'; ++key) {
      const std::string& name = keys[key].name;
      if (rest.substr(1).starts_with(name) && (!found || name.size() > keys[*found].name.size())) found = key;
    }
    text += found ? values[*found] : rest.substr(0, 1);
    rest.remove_prefix(1 + (found ? keys[*found].name.size() : 0));
  }
  const std::optional<WrittenTime> time = policy.read_time(text);
  if (!time) {
    return InvalidArgument(
        "the partition '{}' gives the time {}, which cannot be read; set 'partition.time-extractor.timestamp-pattern' "
        "to give 'yyyy-MM-dd HH:mm:ss', or 'partition.time-extractor.timestamp-formatter' to what it gives",
        partition, Quoted(text));
  }
  const Millis wall_clock = (time->wall_clock.seconds * 1000) + (time->wall_clock.nanos / 1'000'000);
  return SaturatingAdd(TimeZone(policy.watermark_zone).ToInstant(wall_clock, 1000), policy.delay);
}

void PartitionCommitter::Adopt(const PartitionProgress& restored) {
  if (table_->commit.success_file.empty()) return;
  for (const auto& [partition, due] : restored.waiting) waiting_.emplace(partition, Waiting{due, true});
}

PartitionProgress PartitionCommitter::Snapshot(Millis watermark, bool last) {
  const bool by_watermark = table_->commit.by_partition_time || watermark == kMaxTime;
  PartitionProgress progress = {.clock = by_watermark ? watermark : WallMillis(), .last = last};
  for (auto& [partition, waiting] : waiting_) {
    progress.waiting.emplace(partition, waiting.due);
    waiting.touched = false;
  }
  return progress;
}

Status PartitionCommitter::Commit(const PartitionProgress& snapshot) {
  if (table_->commit.success_file.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::optional<PartitionProgress> all, Exchange(snapshot));
  if (!all) return OkStatus();
  FileSystem& files = *table_->files;
  for (const auto& [partition, due] : all->waiting) {
    if (due >= all->clock) continue;
    const std::string directory = staging_.PathOf(partition);
    const std::string path = directory + "/" + table_->commit.success_file;
    // A partition that a loader has taken away must not come back empty.
    if (!files.Stat(path).ok() && (partition.empty() || !absl::IsNotFound(files.Stat(directory).status()))) {
      WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> marker, files.Create(path));
      WEIR_RETURN_IF_ERROR(marker->Close());
    }
    if (const auto own = waiting_.find(partition); own != waiting_.end() && !own->second.touched) waiting_.erase(own);
  }
  return all->last && parallelism_ > 1 ? files.Remove(posts_) : OkStatus();
}

StatusOr<std::optional<PartitionProgress>> PartitionCommitter::Exchange(const PartitionProgress& own) const {
  if (parallelism_ == 1) return own;
  FileSystem& files = *table_->files;
  std::string bytes;
  own.Serialize(bytes);
  WEIR_RETURN_IF_ERROR(files.MakeDirectory(posts_));
  // Whoever saw this last post may already have removed the directory.
  const Status posted = files.WriteAtomically(fmt::format("{}/{}", posts_, subtask_), bytes);
  if (absl::IsNotFound(posted)) return std::nullopt;
  WEIR_RETURN_IF_ERROR(posted);

  PartitionProgress all = own;
  for (uint32_t other = 0; other < parallelism_; ++other) {
    if (other == subtask_) continue;
    const StatusOr<std::string> post = files.ReadAll(fmt::format("{}/{}", posts_, other));
    if (absl::IsNotFound(post.status())) return std::nullopt;
    WEIR_RETURN_IF_ERROR(post.status());
    ByteReader reader(*post);
    PartitionProgress progress = PartitionProgress::Deserialize(reader);
    if (!reader.ok()) return Unavailable("'{}/{}' is damaged", posts_, other);
    all.clock = std::min(all.clock, progress.clock);
    all.last = all.last && progress.last;
    all.waiting.merge(progress.waiting);
  }
  return all;
}

}  // namespace weir
