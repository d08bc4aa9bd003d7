// Settles the transactions that a restored checkpoint holds, whatever the table now guarantees. While a job runs, each
// writer commits its own, as a transaction belongs to the producer that has its id.
//
// It hands back a log's transactions from the first that holds a message to put aside. A writer writes those anew, so
// that the next checkpoint covers both what is sent and what is put aside.
#pragma once

#include <memory>

#include "common/connector/sink.h"
#include "connectors/kafka/kafka_table.h"

namespace weir {

// `table` must outlive it.
std::unique_ptr<Committer> MakeKafkaCommitter(const KafkaTable& table, const SinkContext& context);

}  // namespace weir
