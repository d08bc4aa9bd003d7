#include "connectors/kafka/read/first_splits.h"

#include "common/base/strings.h"

namespace weir {
namespace {

using Mode = OffsetChoice::Mode;

constexpr Patience kLookUpPatience = {.limit = 30'000, .needs_broker = true};

std::vector<std::string> NamesOf(const std::map<std::string, int32_t>& topics) {
  std::vector<std::string> names;
  names.reserve(topics.size());
  for (const auto& [name, partitions] : topics) names.push_back(name);
  return names;
}

// Its steps give each partition an offset, or kEarliestOffset or kLatestOffset.
class OffsetFinder {
 public:
  OffsetFinder(const KafkaTable& table, KafkaClient& client, const std::map<std::string, int32_t>& topics)
      : table_(table), client_(client) {
    for (const auto& [topic, count] : topics) {
      for (int32_t partition = 0; partition < count; ++partition) partitions_[{topic, partition}] = 0;
    }
  }

  StatusOr<PartitionOffsets> Starts() {
    const std::string_view reset = table_.properties.offset_reset();
    if (table_.start.mode == Mode::kGroup && reset != "none")
      return Committed(reset == "earliest" ? kEarliestOffset : kLatestOffset);
    if (table_.start.mode != Mode::kSpecific) return Find(table_.start, "scan.startup.mode");
    WEIR_ASSIGN_OR_RETURN(PartitionOffsets others,
                          table_.properties.group().empty() ? All(kEarliestOffset) : Committed(kEarliestOffset));
    return WithSpecific(table_.start, std::move(others));
  }

  StatusOr<PartitionOffsets> Stops() {
    return table_.stop.mode == Mode::kSpecific ? WithSpecific(table_.stop, All(0))
                                               : Find(table_.stop, "scan.bounded.mode");
  }

  StatusOr<PartitionOffsets> Pin(PartitionOffsets offsets) {
    PartitionOffsets asked = offsets;
    std::erase_if(asked, [](const auto& entry) { return entry.second >= 0; });
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(asked, kLookUpPatience));
    for (const auto& [place, offset] : asked) {
      if (offset < 0) return Unavailable("Kafka gives no offsets for {}", place.ToString());
      offsets[place] = offset;
    }
    return offsets;
  }

 private:
  [[nodiscard]] PartitionOffsets All(int64_t offset) const {
    PartitionOffsets offsets = partitions_;
    for (auto& entry : offsets) entry.second = offset;
    return offsets;
  }

  StatusOr<PartitionOffsets> Find(const OffsetChoice& choice, std::string_view option) {
    switch (choice.mode) {
      case Mode::kEarliest: return All(kEarliestOffset);
      case Mode::kLatest: return All(kLatestOffset);
      case Mode::kTimestamp: return AtTime(choice.timestamp);
      case Mode::kGroup: break;
      default: return All(PartitionSplit::kNeverStop);
    }
    WEIR_ASSIGN_OR_RETURN(PartitionOffsets offsets, Committed(kLatestOffset));
    for (const auto& [place, offset] : offsets) {
      if (offset >= 0) continue;
      return FailedPrecondition("group {} has committed no offset for {}; choose another '{}'{}",
                                Quoted(table_.properties.group()), place.ToString(), option,
                                &choice == &table_.start ? ", or set 'properties.auto.offset.reset'" : "");
    }
    return offsets;
  }

  // The ends are asked for first, so that no message slips between the two questions.
  StatusOr<PartitionOffsets> AtTime(Millis time) {
    WEIR_ASSIGN_OR_RETURN(const PartitionOffsets ends, Pin(All(kLatestOffset)));
    PartitionOffsets offsets = All(time);
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(offsets, kLookUpPatience));
    for (auto& [place, offset] : offsets) {
      if (offset < 0) offset = ends.at(place);
    }
    return offsets;
  }

  StatusOr<PartitionOffsets> Committed(int64_t otherwise) {
    if (partitions_.empty()) return partitions_;
    WEIR_ASSIGN_OR_RETURN(const auto group, MakeGroupClient(table_.properties, table_.properties.group()));
    WEIR_ASSIGN_OR_RETURN(PartitionOffsets offsets, group->ReadCommitted(partitions_, kLookUpPatience));
    offsets.merge(All(otherwise));
    return offsets;
  }

  [[nodiscard]] StatusOr<PartitionOffsets> WithSpecific(const OffsetChoice& choice, PartitionOffsets offsets) const {
    for (const auto& [partition, offset] : choice.offsets) {
      const TopicPartition place = {table_.topics.names[0], partition};
      if (!offsets.contains(place))
        return NotFound("the specific offsets name {}, which has {}", place.ToString(), offsets.size());
      offsets[place] = offset;
    }
    return offsets;
  }

  const KafkaTable& table_;
  KafkaClient& client_;
  PartitionOffsets partitions_;
};

}  // namespace

StatusOr<std::map<std::string, int32_t>> ChosenTopics(const TopicChoice& choice,
                                                      const std::map<std::string, int32_t>& listed) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, choice.Filter(NamesOf(listed)));
  std::map<std::string, int32_t> chosen;
  for (const std::string& name : names) chosen[name] = listed.at(name);
  return chosen;
}

Status CheckTopicsExist(const KafkaTable& table, const std::map<std::string, int32_t>& listed) {
  for (const std::string& name : table.topics.names) {
    if (listed.contains(name)) continue;
    const std::string hint = DidYouMean(name, NamesOf(listed));
    return NotFound("there is no topic '{}' at {}; {}", name, table.properties.servers(),
                    hint.empty() ? "create it, or check that this user may describe it" : hint);
  }
  WEIR_ASSIGN_OR_RETURN(const auto chosen, ChosenTopics(table.topics, listed));
  if (!chosen.empty()) return OkStatus();
  return NotFound("no topic at {} matches {}", table.properties.servers(), Quoted(table.topics.pattern));
}

StatusOr<std::vector<PartitionSplit>> FindFirstSplits(const KafkaTable& table) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaClient> client, KafkaClient::Make(table.properties, {}));
  WEIR_ASSIGN_OR_RETURN(const auto listed, client->ListTopics(kFirstContact));
  const bool may_come = !table.topics.pattern.empty() && table.stop.mode == Mode::kNone && table.discovery_interval > 0;
  if (!may_come) WEIR_RETURN_IF_ERROR(CheckTopicsExist(table, listed));
  WEIR_ASSIGN_OR_RETURN(const auto topics, ChosenTopics(table.topics, listed));

  OffsetFinder finder(table, *client, topics);
  WEIR_ASSIGN_OR_RETURN(const PartitionOffsets wanted, finder.Starts());
  WEIR_ASSIGN_OR_RETURN(const PartitionOffsets starts, finder.Pin(wanted));
  WEIR_ASSIGN_OR_RETURN(PartitionOffsets stops, finder.Stops());
  WEIR_ASSIGN_OR_RETURN(stops, finder.Pin(std::move(stops)));
  std::vector<PartitionSplit> splits;
  splits.reserve(starts.size());
  for (const auto& [place, start] : starts)
    splits.push_back({place, start, stops.at(place), wanted.at(place) == kEarliestOffset});
  return splits;
}

}  // namespace weir
