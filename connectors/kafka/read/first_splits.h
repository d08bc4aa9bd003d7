#pragma once

#include <vector>

#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/read/kafka_split.h"

namespace weir {

// Asks the cluster for the table's partitions, and for the offsets at which each starts and stops.
StatusOr<std::vector<PartitionSplit>> FindFirstSplits(const KafkaTable& table);

// Those of `listed` that the table reads.
StatusOr<std::map<std::string, int32_t>> ChosenTopics(const TopicChoice& choice,
                                                      const std::map<std::string, int32_t>& listed);
// NotFound if a named topic is not listed, or if a pattern matches none.
Status CheckTopicsExist(const KafkaTable& table, const std::map<std::string, int32_t>& listed);

}  // namespace weir
