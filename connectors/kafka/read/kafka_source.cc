
#include "common/base/mutex.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/read/first_splits.h"
#include "connectors/kafka/read/readers.h"
#include "connectors/kafka/read/record_decoder.h"

namespace weir {
namespace {

class KafkaSource final : public Source {
 public:
  explicit KafkaSource(std::shared_ptr<const KafkaTable> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override { return table_->change_mode(); }
  bool bounded() const override { return table_->stop.mode != OffsetChoice::Mode::kNone; }
  std::vector<Field> metadata() const override { return ReadableKafkaMetadata(*table_); }
  bool tells_lag() const override { return true; }
  size_t most_open_readers() const override { return SIZE_MAX; }
  bool acknowledges() const override { return table_->properties.commits_offsets(); }

  std::string NameOf(const Split& split) const override {
    const StatusOr<PartitionSplit> partition = PartitionSplit::FromSplit(split);
    if (DiscoverySplit::Is(split) || !partition.ok()) return "the search for new partitions";
    return fmt::format("partition {} of topic '{}'", partition->place.partition, partition->place.topic);
  }

  StatusOr<std::vector<Split>> Enumerate(int /*parallelism*/, bool /*any_order*/) const override {
    WEIR_ASSIGN_OR_RETURN(const std::vector<PartitionSplit> partitions, FindFirstSplits(*table_));
    std::vector<Split> splits;
    splits.reserve(partitions.size());
    for (const PartitionSplit& partition : partitions) splits.push_back(partition.ToSplit());
    return splits;
  }

  // Asks no broker, so a restore needs none. An edited table may have dropped topics since the splits were stored.
  StatusOr<std::vector<Split>> Resplit(std::vector<Split> splits, int parallelism) const override {
    std::erase_if(splits, DiscoverySplit::Is);
    std::vector<std::string> topics;
    std::map<std::string, int32_t> counts;
    for (const Split& split : splits) {
      WEIR_ASSIGN_OR_RETURN(const PartitionSplit partition, PartitionSplit::FromSplit(split));
      if (bounded() != (partition.stop != PartitionSplit::kNeverStop))
        return FailedPrecondition("the job's stored positions were made with another 'scan.bounded.mode'");
      topics.push_back(partition.place.topic);
      counts[topics.back()] = std::max(counts[topics.back()], partition.place.partition + 1);
    }
    WEIR_ASSIGN_OR_RETURN(const auto chosen, ChosenTopics(table_->topics, counts));
    std::map<std::string, Split> kept;
    for (size_t i = 0; i < splits.size(); ++i) {
      if (chosen.contains(topics[i])) kept[splits[i].id] = splits[i];
    }
    if (!bounded()) AddDiscovery(chosen, parallelism, kept);
    splits.clear();
    for (auto& [id, split] : kept) splits.push_back(std::move(split));
    return splits;
  }

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split, const ReadRequest& request) const override {
    const MutexLock lock(mutex_);
    if (!consumer_) {
      WEIR_ASSIGN_OR_RETURN(consumer_, KafkaConsumer::Make(table_));
    }
    if (DiscoverySplit::Is(split)) {
      WEIR_ASSIGN_OR_RETURN(DiscoverySplit discovery, DiscoverySplit::FromSplit(split));
      return OpenDiscoveryReader(consumer_, std::move(discovery));
    }
    WEIR_ASSIGN_OR_RETURN(PartitionSplit partition, PartitionSplit::FromSplit(split));
    return OpenPartitionReader(consumer_, std::move(partition), request);
  }

  void Acknowledge(std::span<const Split> splits) const override {
    PartitionOffsets offsets;
    for (const Split& split : splits) {
      if (DiscoverySplit::Is(split)) continue;
      const StatusOr<PartitionSplit> partition = PartitionSplit::FromSplit(split);
      if (partition.ok()) offsets[partition->place] = partition->next;
    }
    const MutexLock lock(mutex_);
    if (consumer_ && !offsets.empty()) consumer_->Commit(offsets);
  }

 private:
  static void AddDiscovery(const std::map<std::string, int32_t>& known, uint32_t parallelism,
                           std::map<std::string, Split>& splits) {
    // Subtasks find their shares at different moments, so a checkpoint may hold a partition and not a lower one.
    for (const auto& [topic, count] : known) {
      for (int32_t partition = 0; partition < count; ++partition) {
        Split split = PartitionSplit{.place = {topic, partition}, .from_earliest = true}.ToSplit();
        splits.try_emplace(split.id, split);
      }
    }
    for (uint32_t index = 0; index < parallelism; ++index) {
      Split split = DiscoverySplit{index, parallelism, known}.ToSplit();
      splits.try_emplace(split.id, split);
    }
  }

  const std::shared_ptr<const KafkaTable> table_;
  mutable Mutex mutex_;
  mutable std::shared_ptr<KafkaConsumer> consumer_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<Source> MakeKafkaSource(const TableSpec& table, TableOptions& options) {
  auto kafka = std::make_shared<const KafkaTable>(table, options);
  for (const auto& [option, choice] :
       {std::pair("scan.startup.mode", &kafka->start), {"scan.bounded.mode", &kafka->stop}}) {
    if (choice->mode != OffsetChoice::Mode::kGroup || !kafka->properties.group().empty()) continue;
    options.Fail(
        InvalidArgument("'{}' is 'group-offsets'{}, which needs 'properties.group.id'; set it, or choose a "
                        "mode such as 'earliest-offset' or 'latest-offset'",
                        option, options.Has(option) ? "" : " by default"));
  }
  return std::make_unique<KafkaSource>(std::move(kafka));
}

}  // namespace weir
