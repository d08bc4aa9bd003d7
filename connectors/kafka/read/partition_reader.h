#pragma once

#include <memory>

#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/read/kafka_split.h"

namespace weir {

// One that `replays` history fails where offsets are gone, whatever 'properties.auto.offset.reset' says.
std::unique_ptr<Reader> MakeKafkaReader(std::shared_ptr<const KafkaTable> table, const ReadRequest& request,
                                        bool replays);

}  // namespace weir
