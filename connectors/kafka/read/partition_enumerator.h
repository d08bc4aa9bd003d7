#pragma once

#include <memory>

#include "common/connector/enumerator.h"
#include "connectors/kafka/kafka_table.h"

namespace weir {

// Hands out the table's partitions, and unless it is bounded, those that come later. Their splits never end then, so
// they tell which partitions are known, and the enumerator has no state.
std::unique_ptr<Enumerator> MakePartitionEnumerator(std::shared_ptr<const KafkaTable> table);

}  // namespace weir
