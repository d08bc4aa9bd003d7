// The readers of a Kafka source's two kinds of split.
#pragma once

#include <memory>

#include "connectors/kafka/read/consumer.h"
#include "connectors/kafka/read/kafka_split.h"

namespace weir {

StatusOr<std::unique_ptr<SplitReader>> OpenPartitionReader(std::shared_ptr<KafkaConsumer> consumer,
                                                           PartitionSplit split, const ReadRequest& request);

std::unique_ptr<SplitReader> OpenDiscoveryReader(std::shared_ptr<KafkaConsumer> consumer, DiscoverySplit split);

}  // namespace weir
