#include "connectors/kafka/read/partition_history.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/connector/stored_form.h"
#include "connectors/kafka/read/partition_reader.h"
#include "weir/v1/connectors/kafka_source.pb.h"

namespace weir {
namespace {

constexpr StoredForm<v1::KafkaOrigin> kOrigin{.what = "the stored beginning of a Kafka table"};

using Positions = std::map<TopicPartition, PartitionSplit>;

class PartitionHistory final : public History {
 public:
  PartitionHistory(std::shared_ptr<const KafkaTable> table, const SourceTraits& traits)
      : History(traits), table_(std::move(table)) {}

  [[nodiscard]] std::string OriginOf(const Enumeration& first) const override {
    v1::KafkaOrigin origin;
    for (const Split& split : first.splits) origin.add_positions(split.position);
    return kOrigin.Encode(origin);
  }

  [[nodiscard]] StatusOr<std::vector<Split>> SplitsOf(const Period& period,
                                                      const EnumerationRequest& /*request*/) const override {
    WEIR_ASSIGN_OR_RETURN(const Positions first, FirstPositions(period.origin));
    WEIR_ASSIGN_OR_RETURN(const Positions before, period.from != nullptr ? PositionsAt(period.from, first) : first);
    WEIR_ASSIGN_OR_RETURN(const Positions after, PositionsAt(period.to, first));
    std::vector<PartitionSplit> parts;
    for (const auto& [place, goal] : after) {
      WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> chosen, table_->topics.Filter({place.topic}));
      // One that has come later was read from its start.
      PartitionSplit part = before.contains(place) ? before.at(place) : PartitionSplit{.place = place};
      part.stop = goal.next;
      part.from_earliest = false;
      if (!chosen.empty() && part.next < part.stop) parts.push_back(std::move(part));
    }
    if (!parts.empty()) WEIR_RETURN_IF_ERROR(CheckKept(parts));
    std::vector<Split> splits;
    splits.reserve(parts.size());
    for (const PartitionSplit& part : parts) splits.emplace_back(part.ToSplit()).weight = part.stop - part.next;
    return splits;
  }

  [[nodiscard]] std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return MakeKafkaReader(table_, request, /*replays=*/true);
  }

 private:
  [[nodiscard]] StatusOr<Positions> FirstPositions(std::string_view origin) const {
    if (origin.empty()) {
      if (table_->start.mode == OffsetChoice::Mode::kEarliest && table_->stop.mode == OffsetChoice::Mode::kNone)
        return Positions();
      return FailedPrecondition("release 0.1 began the job, and did not store at which offsets");
    }
    WEIR_ASSIGN_OR_RETURN(const v1::KafkaOrigin stored, kOrigin.Decode(origin));
    Enumeration first;
    for (const std::string& position : stored.positions()) first.splits.push_back({.position = position});
    return PositionsAt(&first, {});
  }

  // A partition of a bounded table has no split once it has been read.
  static StatusOr<Positions> PositionsAt(const Enumeration* stored, const Positions& first) {
    Positions positions;
    for (const auto& [place, start] : first) {
      if (start.stop != PartitionSplit::kNeverStop) positions[place] = {.place = place, .next = start.stop};
    }
    if (stored == nullptr) return positions;
    for (const Split& split : stored->splits) {
      if (IsOldDiscoverySplit(split)) continue;
      WEIR_ASSIGN_OR_RETURN(const PartitionSplit partition, PartitionSplit::FromSplit(split));
      positions[partition.place] = partition;
    }
    return positions;
  }

  [[nodiscard]] Status CheckKept(const std::vector<PartitionSplit>& parts) const {
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaClient> client, KafkaClient::Make(table_->properties, {}));
    WEIR_ASSIGN_OR_RETURN(const auto listed, client->ListTopics(kFirstContact));
    PartitionOffsets firsts;
    PartitionOffsets ends;
    std::set<std::string> topics;
    for (const PartitionSplit& part : parts) {
      const auto topic = listed.find(part.place.topic);
      if (topic == listed.end() || part.place.partition >= topic->second)
        return FailedPrecondition("{} is gone", part.place.ToString());
      firsts[part.place] = kEarliestOffset;
      ends[part.place] = kLatestOffset;
      topics.insert(part.place.topic);
    }
    WEIR_RETURN_IF_ERROR(client->FindOffsets(firsts, kFirstContact));
    WEIR_RETURN_IF_ERROR(client->FindOffsets(ends, kFirstContact));
    for (const PartitionSplit& part : parts) {
      if (const int64_t first = firsts.at(part.place); first > part.next) {
        return FailedPrecondition("offsets {} to {} of {} have been deleted", part.next, std::min(first, part.stop) - 1,
                                  part.place.ToString());
      }
      if (ends.at(part.place) < part.stop) {
        return FailedPrecondition("{} ends at offset {}, and was read up to {}", part.place.ToString(),
                                  ends.at(part.place), part.stop);
      }
    }
    // The latest message of each key is all that upserts come to.
    if (table_->upserts) return OkStatus();
    for (const std::string& topic : topics) {
      WEIR_ASSIGN_OR_RETURN(const TopicRules rules, client->DescribeTopic(topic, kFirstContact));
      if (rules.compacted) return FailedPrecondition("topic '{}' is compacted, so it may lack earlier messages", topic);
    }
    return OkStatus();
  }

  const std::shared_ptr<const KafkaTable> table_;
};

}  // namespace

std::unique_ptr<History> MakePartitionHistory(std::shared_ptr<const KafkaTable> table, const SourceTraits& traits) {
  return std::make_unique<PartitionHistory>(std::move(table), traits);
}

}  // namespace weir
