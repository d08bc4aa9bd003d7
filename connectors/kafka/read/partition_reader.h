#pragma once

#include <memory>

#include "connectors/kafka/read/consumer.h"
#include "connectors/kafka/read/kafka_split.h"

namespace weir {

// `consumer` must outlive the result.
StatusOr<std::unique_ptr<SplitReader>> OpenPartitionReader(KafkaConsumer& consumer, PartitionSplit split,
                                                           const ReadRequest& request);

}  // namespace weir
