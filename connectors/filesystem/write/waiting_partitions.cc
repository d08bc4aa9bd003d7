#include "connectors/filesystem/write/waiting_partitions.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir {

Status WaitingPartitions::Touch(const std::string& partition) {
  if (table_.commit.success_file.empty()) return OkStatus();
  if (const auto known = waiting_.find(partition); known != waiting_.end()) {
    known->second.due_since = kNotYet;
    return OkStatus();
  }
  WEIR_ASSIGN_OR_RETURN(const Millis due, DueTime(partition));
  waiting_[partition] = {.due = std::min(due, kMaxTime - 1)};
  return OkStatus();
}

StatusOr<Millis> WaitingPartitions::DueTime(const std::string& partition) const {
  const PartitionCommitPolicy& policy = table_.commit;
  // A table without partitions is complete when its input ends.
  if (partition.empty()) return kMaxTime;
  if (!policy.by_partition_time) return SaturatingAdd(WallMillis() - 1, policy.delay);

  const std::span<const Field> keys = table_.partitioning.keys();
  const std::vector<std::string> values = table_.partitioning.ValuesOf(partition);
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

void WaitingPartitions::Prepare(uint64_t checkpoint, Millis watermark, v1::FileSinkItem& item) {
  const bool by_watermark = table_.commit.by_partition_time || watermark == kMaxTime;
  item.set_clock(by_watermark ? watermark : WallMillis());
  for (auto& [partition, waiting] : waiting_) {
    v1::WaitingPartition& reported = *item.add_waiting();
    reported.set_partition(partition);
    reported.set_due(waiting.due);
    if (waiting.due < item.clock()) waiting.due_since = std::min(waiting.due_since, checkpoint);
  }
}

bool WaitingPartitions::IsDue(const std::string& partition) const {
  const auto found = waiting_.find(partition);
  return found != waiting_.end() && found->second.due_since != kNotYet;
}

void WaitingPartitions::OnCompleted(uint64_t checkpoint) {
  std::erase_if(waiting_, [&](const auto& entry) { return entry.second.due_since <= checkpoint; });
}

}  // namespace weir
