#include "connectors/kafka/kafka.h"

#include "common/connector/connector.h"

namespace weir {

Connector KafkaConnector() { return {"kafka", MakeKafkaSource, MakeKafkaSink, {}, nullptr, PinKafkaGuarantee}; }
Connector UpsertKafkaConnector() { return {"upsert-kafka", MakeKafkaSource, MakeKafkaSink}; }

}  // namespace weir
