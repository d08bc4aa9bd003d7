// The split of a Kafka source.
#pragma once

#include <cstdint>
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

// Whether an earlier release stored the split to look for new partitions. It holds nothing that the others do not.
bool IsOldDiscoverySplit(const Split& split);

}  // namespace weir
