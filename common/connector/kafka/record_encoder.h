#pragma once

#include <memory>
#include <set>
#include <span>
#include <vector>

#include "common/connector/kafka/kafka_table.h"
#include "common/connector/kafka/records.h"

namespace weir {

// The metadata columns that can be written.
std::vector<Field> WritableKafkaMetadata();

// Makes a message of each row. It refuses what no broker could take, before a checkpoint can hold it.
class RecordEncoder {
 public:
  // `table` must outlive it. `metadata` follows the table's columns.
  static StatusOr<std::unique_ptr<RecordEncoder>> Make(const KafkaTable& table, std::span<const Field> metadata,
                                                       size_t max_message_bytes);

  // The result lasts as long as `batch`, and until the next call.
  StatusOr<std::span<const KafkaRecord>> Encode(const Batch& batch);

 private:
  RecordEncoder(const KafkaTable& table, size_t max_message_bytes) : table_(table), max_bytes_(max_message_bytes) {}
  Status AddKeysAndValues(const Batch& batch);
  Status AddTopics(const Column& topics);
  Status AddTimestamps(const Column& times);
  Status AddHeaders(const Column& maps);

  const KafkaTable& table_;
  const size_t max_bytes_;
  // Null without a key.
  std::unique_ptr<MessageEncoder> key_encoder_;
  std::unique_ptr<MessageEncoder> value_encoder_;
  std::optional<size_t> topic_column_;
  std::optional<size_t> timestamp_column_;
  std::optional<size_t> headers_column_;
  std::set<std::string, std::less<>> checked_topics_;

  std::vector<uint32_t> rows_;
  EncodedMessages keys_;
  EncodedMessages values_;
  EncodedMessages headers_;
  std::vector<KafkaRecord> records_;
};

}  // namespace weir
