#pragma once

#include <memory>

#include "common/connector/history.h"
#include "connectors/kafka/kafka_table.h"

namespace weir {

// What the table's partitions still hold of the offsets that a job has read.
std::unique_ptr<History> MakePartitionHistory(std::shared_ptr<const KafkaTable> table, const SourceTraits& traits);

}  // namespace weir
