// Transactions that checkpoints hold until Kafka does.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/connector/sink.h"
#include "common/connector/stored_form.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/write/records.h"
#include "weir/v1/connectors/kafka_sink.pb.h"

namespace weir {

using PendingTransaction = v1::KafkaTransaction;
using TransactionLog = v1::KafkaTransactionLog;

// Each item of the sink is a log.
extern const StoredForm<TransactionLog> kTransactionLog;

// Each run of a job has ids of its own, so no marker of another run is ever taken for its own.
std::string TransactionalId(const KafkaTable& table, const SinkContext& context, uint32_t subtask);

// The files of one sink's pending transactions, in the job's checkpoint directory.
class TransactionFiles {
 public:
  explicit TransactionFiles(const SinkContext& context);

  // Durably. Only one writer may call this, and the others are for any thread.
  StatusOr<PendingTransaction> Store(uint32_t subtask, std::string_view records);
  // Its records, which may be read into `buffer`.
  static StatusOr<std::string_view> Load(const PendingTransaction& transaction, std::string& buffer);
  // Leaves the files of other jobs alone.
  Status Remove(const PendingTransaction& transaction) const;
  // Those of earlier attempts that `restored` does not name.
  Status RemoveAbandoned(std::span<const TransactionLog> restored) const;

 private:
  const std::string directory_;
  const uint32_t attempt_;
  uint64_t stored_ = 0;
};

}  // namespace weir
