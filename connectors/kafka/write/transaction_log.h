// Transactions that checkpoints hold until Kafka does.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>

#include "common/connector/sink.h"
#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/write/records.h"

namespace weir {

// Each run of a job has ids of its own, so no marker of another run is ever taken for its own.
std::string TransactionalId(const KafkaTable& table, const WriteRequest& request);

struct PendingTransaction {
  // What its marker is set to. It rises over the life of a job, even if that goes back to an older checkpoint.
  int64_t sequence = 0;
  // Its records are here, or if they are many, in this file.
  std::string records;
  std::string path;
  uint64_t checksum = 0;

  friend bool operator==(const PendingTransaction&, const PendingTransaction&) = default;
};

// What a checkpoint says of one transactional id.
struct TransactionLog {
  uint32_t subtask = 0;
  std::string id;
  // The marker was last set for these topics, to this. Both are set if any transaction is pending. A topic's offsets go
  // when it is deleted, so these are all that the pending transactions write to, and no older ones.
  TopicNames marker_topics;
  int64_t marker = 0;
  std::deque<PendingTransaction> pending;

  [[nodiscard]] std::string Encode() const;
  static StatusOr<TransactionLog> Decode(std::string_view item);
  friend bool operator==(const TransactionLog&, const TransactionLog&) = default;
};

// The files of one sink's pending transactions, in the job's checkpoint directory.
class TransactionFiles {
 public:
  explicit TransactionFiles(const WriteRequest& request);

  // Durably.
  StatusOr<PendingTransaction> Store(std::string_view records);
  // Its records, which may be read into `buffer`.
  static StatusOr<std::string_view> Load(const PendingTransaction& transaction, std::string& buffer);
  // Leaves the files of other jobs alone.
  Status Remove(const PendingTransaction& transaction);
  // Those of earlier attempts that `restored` does not name.
  Status RemoveAbandoned(std::span<const TransactionLog> restored);

 private:
  const std::string directory_;
  const uint32_t attempt_;
  const uint32_t subtask_;
  uint64_t stored_ = 0;
};

}  // namespace weir
