#include "connectors/kafka/read/kafka_split.h"

#include "common/connector/stored_form.h"
#include "weir/v1/connectors/kafka_source.pb.h"

namespace weir {
namespace {

std::optional<v1::KafkaPosition> FromVersion1(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  v1::KafkaPosition position;
  position.set_topic(std::string(reader.Sized()));
  position.set_partition(reader.Fixed<int32_t>());
  position.set_next(reader.Fixed<int64_t>());
  position.set_stop(reader.Fixed<int64_t>());
  position.set_from_earliest(reader.Fixed<uint8_t>() != 0);
  return version == 1 && reader.ok() && reader.rest().empty() ? std::optional(position) : std::nullopt;
}

constexpr StoredForm<v1::KafkaPosition> kPosition{
    .what = "the stored position in a Kafka partition", .version = 2, .migrate = FromVersion1};

}  // namespace

bool IsOldDiscoverySplit(const Split& split) { return split.id.starts_with("(new partitions) "); }

Split PartitionSplit::ToSplit() const {
  v1::KafkaPosition position;
  position.set_topic(place.topic);
  position.set_partition(place.partition);
  position.set_next(next);
  position.set_stop(stop);
  position.set_from_earliest(from_earliest);
  if (landmark) {
    position.mutable_landmark()->set_offset(landmark->offset);
    position.mutable_landmark()->set_digest(landmark->digest);
  }
  return {.id = fmt::format("{}-{}", place.topic, place.partition),
          .position = kPosition.Encode(position),
          .name = place.ToString()};
}

StatusOr<PartitionSplit> PartitionSplit::FromSplit(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(const v1::KafkaPosition position, kPosition.Decode(split.position));
  PartitionSplit partition = {
      {position.topic(), position.partition()}, position.next(), position.stop(), position.from_earliest()};
  if (position.has_landmark()) partition.landmark = {position.landmark().offset(), position.landmark().digest()};
  return partition;
}

}  // namespace weir
