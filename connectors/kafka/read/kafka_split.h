// The two kinds of split of a Kafka source.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/connector/source.h"
#include "connectors/kafka/read/landmark.h"

namespace weir {

struct PartitionSplit {
  static constexpr int64_t kNeverStop = INT64_MAX;

  TopicPartition place;
  int64_t next = 0;
  int64_t stop = kNeverStop;
  // It was asked to start at whatever is oldest, and has not, so nothing is lost if `next` is gone.
  bool from_earliest = false;
  // Absent until a reader has looked at the log.
  std::optional<Landmark> landmark = {};

  [[nodiscard]] Split ToSplit() const;
  static StatusOr<PartitionSplit> FromSplit(const Split& split);
};

// Looks for new partitions. Each subtask has one, and takes those that are its share, so they spread evenly.
struct DiscoverySplit {
  uint32_t index = 0;
  uint32_t count = 1;
  // For each topic, its share of so many partitions is being read.
  std::map<std::string, int32_t> known;

  [[nodiscard]] bool Owns(const TopicPartition& place) const;
  [[nodiscard]] Split ToSplit() const;
  static StatusOr<DiscoverySplit> FromSplit(const Split& split);
  static bool Is(const Split& split);
};

}  // namespace weir
