// Writes each row to Kafka exactly once.
//
// No client but Java's can take up the transaction of a dead producer, and even there it may have timed out. So rows
// wait in the checkpoint, and are sent once it is complete, in short transactions that each set a marker. After a
// restore, the marker says which of them have landed.
#pragma once

#include <memory>
#include <string>

#include "common/connector/kafka/producer.h"
#include "common/connector/kafka/record_encoder.h"

namespace weir {

// Each run of a job has ids of its own, so no marker of another run is ever taken for its own.
std::string TransactionalId(const KafkaTable& table, const WriteRequest& request);

// Commits what `request.restored` leaves to this subtask, whatever the table now guarantees. `own` has the subtask's
// TransactionalId and is fenced, or else is null.
Status SettleRestored(const KafkaTable& table, const WriteRequest& request, KafkaProducer* own);

// REQUIRES: `producer` was the `own` of SettleRestored.
std::unique_ptr<SinkWriter> MakeTransactionalWriter(const KafkaTable& table, const WriteRequest& request,
                                                    std::unique_ptr<RecordEncoder> encoder,
                                                    std::unique_ptr<KafkaProducer> producer);

}  // namespace weir
