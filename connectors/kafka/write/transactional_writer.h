// Writes each row to Kafka exactly once.
//
// No client but Java's can take up the transaction of a dead producer, and even there it may have timed out. So rows
// wait in the checkpoint, and are sent once it is complete, in short transactions that each set a marker. After a
// restore, the marker says which of them have landed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/connector/sink.h"
#include "connectors/kafka/write/record_writer.h"

namespace weir {

// If transactions of the subtask's own id were handed back, its marker must stay at `marker` until a checkpoint that
// covers them anew is complete. REQUIRES: `producer` has that id.
std::unique_ptr<RecordWriter> MakeTransactionalWriter(const KafkaTable& table, const WriteRequest& request,
                                                      std::unique_ptr<RecordEncoder> encoder,
                                                      std::unique_ptr<KafkaProducer> producer,
                                                      std::optional<int64_t> marker);

}  // namespace weir
