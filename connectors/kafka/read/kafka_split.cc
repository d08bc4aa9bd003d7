#include "connectors/kafka/read/kafka_split.h"

#include "common/base/bytes.h"

namespace weir {
namespace {

// Version 1 has no landmarks.
constexpr uint8_t kSplitVersion = 2;
// No topic begins like this. These ids sort first, so the coordinator deals one to each subtask.
constexpr std::string_view kDiscoveryId = "(new partitions) ";

Status CheckWhollyRead(const ByteReader& reader, uint8_t version, const Split& split) {
  if (version >= 1 && version <= kSplitVersion && reader.ok() && reader.rest().empty()) return OkStatus();
  return DataLoss("the stored position of split '{}' is not one of Kafka", split.id);
}

}  // namespace

Split PartitionSplit::ToSplit() const {
  Split split = {.id = fmt::format("{}-{}", place.topic, place.partition), .weight = 1};
  PutFixed(split.position, kSplitVersion);
  PutSized(split.position, place.topic);
  PutFixed(split.position, place.partition);
  PutFixed(split.position, next);
  PutFixed(split.position, stop);
  PutFixed<uint8_t>(split.position, from_earliest ? 1 : 0);
  if (landmark) {
    PutFixed(split.position, landmark->offset);
    PutFixed(split.position, landmark->digest);
  }
  return split;
}

StatusOr<PartitionSplit> PartitionSplit::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  const auto version = reader.Fixed<uint8_t>();
  PartitionSplit partition = {{std::string(reader.Sized()), reader.Fixed<int32_t>()},
                              reader.Fixed<int64_t>(),
                              reader.Fixed<int64_t>(),
                              reader.Fixed<uint8_t>() != 0};
  if (!reader.rest().empty()) partition.landmark = {reader.Fixed<int64_t>(), reader.Fixed<uint64_t>()};
  WEIR_RETURN_IF_ERROR(CheckWhollyRead(reader, version, split));
  return partition;
}

bool DiscoverySplit::Owns(const TopicPartition& place) const {
  return ((HashBytes(place.topic) % count) + place.partition) % count == index;
}

Split DiscoverySplit::ToSplit() const {
  Split split = {.id = fmt::format("{}{}", kDiscoveryId, index), .weight = 1};
  PutFixed(split.position, kSplitVersion);
  PutFixed(split.position, index);
  PutFixed(split.position, count);
  for (const auto& [topic, partitions] : known) {
    PutSized(split.position, topic);
    PutFixed(split.position, partitions);
  }
  return split;
}

StatusOr<DiscoverySplit> DiscoverySplit::FromSplit(const Split& split) {
  ByteReader reader(split.position);
  const auto version = reader.Fixed<uint8_t>();
  DiscoverySplit discovery = {reader.Fixed<uint32_t>(), std::max(reader.Fixed<uint32_t>(), 1U)};
  while (!reader.rest().empty()) {
    const std::string topic(reader.Sized());
    discovery.known[topic] = reader.Fixed<int32_t>();
  }
  WEIR_RETURN_IF_ERROR(CheckWhollyRead(reader, version, split));
  return discovery;
}

bool DiscoverySplit::Is(const Split& split) { return split.id.starts_with(kDiscoveryId); }

}  // namespace weir
