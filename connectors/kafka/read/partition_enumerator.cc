#include "connectors/kafka/read/partition_enumerator.h"

#include <set>

#include "connectors/kafka/read/first_splits.h"

namespace weir {
namespace {

constexpr Millis kListingRetry = 1000;

class PartitionEnumerator final : public Enumerator {
 public:
  explicit PartitionEnumerator(std::shared_ptr<const KafkaTable> table) : table_(std::move(table)) {}

  StatusOr<Enumeration> Begin() override {
    WEIR_ASSIGN_OR_RETURN(const std::vector<PartitionSplit> partitions, FindFirstSplits(*table_));
    Enumeration first;
    for (const PartitionSplit& partition : partitions) first.splits.push_back(partition.ToSplit());
    return first;
  }

  StatusOr<Handout> Resume(Enumeration stored) override {
    std::erase_if(stored.splits, IsOldDiscoverySplit);
    const bool bounded = table_->stop.mode != OffsetChoice::Mode::kNone;
    Handout handout = {.owed_watermark = bounded ? kMaxTime : OwedWatermark(), .pause = 0, .last = bounded};
    // An edited table may have dropped topics.
    std::map<std::string, bool> is_chosen;
    for (const Split& split : stored.splits) {
      WEIR_ASSIGN_OR_RETURN(const PartitionSplit partition, PartitionSplit::FromSplit(split));
      if (bounded != (partition.stop != PartitionSplit::kNeverStop))
        return FailedPrecondition("the job's stored positions were made with another 'scan.bounded.mode'");
      const std::string& topic = partition.place.topic;
      if (!is_chosen.contains(topic)) {
        WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, table_->topics.Filter({topic}));
        is_chosen[topic] = !chosen.empty();
      }
      if (!is_chosen[topic]) continue;
      known_.insert(partition.place);
      handout.splits.emplace_back(partition.ToSplit()).watermark = split.watermark;
    }
    return handout;
  }

  StatusOr<Handout> Poll(const News& /*news*/) override {
    if (!client_) {
      WEIR_ASSIGN_OR_RETURN(client_, KafkaClient::Make(table_->properties, {}));
    }
    const StatusOr<std::map<std::string, int32_t>> listed = client_->ListTopics({});
    has_listed_ |= listed.ok();
    Handout handout = {.owed_watermark = OwedWatermark(), .pause = kListingRetry};
    const Status trouble = listed.ok() ? CheckTopicsExist(*table_, *listed) : listed.status();
    const bool was_troubled = std::exchange(troubled_, !trouble.ok());
    if (troubled_ && !was_troubled) handout.warnings.emplace_back(Message(trouble));
    if (!listed.ok()) return handout;

    WEIR_ASSIGN_OR_RETURN(const auto topics, ChosenTopics(table_->topics, *listed));
    for (const auto& [topic, count] : topics) {
      for (int32_t partition = 0; partition < count; ++partition) {
        const PartitionSplit found = {.place = {topic, partition}, .from_earliest = true};
        if (known_.insert(found.place).second) handout.splits.push_back(found.ToSplit());
      }
    }
    handout.pause = table_->discovery_interval;
    handout.last = table_->discovery_interval == 0;
    return handout;
  }

 private:
  // Partitions that came while the job was down may have older rows, so time stands still until the first listing.
  [[nodiscard]] Millis OwedWatermark() const { return has_listed_ ? kMaxTime : kMinTime; }

  const std::shared_ptr<const KafkaTable> table_;
  std::unique_ptr<KafkaClient> client_;
  std::set<TopicPartition> known_;
  bool has_listed_ = false;
  bool troubled_ = false;
};

}  // namespace

std::unique_ptr<Enumerator> MakePartitionEnumerator(std::shared_ptr<const KafkaTable> table) {
  return std::make_unique<PartitionEnumerator>(std::move(table));
}

}  // namespace weir
