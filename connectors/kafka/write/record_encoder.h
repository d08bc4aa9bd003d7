#pragma once

#include <memory>
#include <span>
#include <vector>

#include "connectors/kafka/kafka_table.h"
#include "connectors/kafka/write/records.h"

namespace weir {

// The metadata columns that can be written.
std::vector<Field> WritableKafkaMetadata();

// Makes a message of each row.
class RecordEncoder {
 public:
  // `table` must outlive it. `metadata` follows the table's columns.
  static StatusOr<std::unique_ptr<RecordEncoder>> Make(const KafkaTable& table, std::span<const Field> metadata);

  // The result lasts as long as `batch`, and until the next call. After InvalidArgument, which is the fault of a row,
  // it can go on.
  StatusOr<std::span<const KafkaRecord>> Encode(const Batch& batch);

 private:
  explicit RecordEncoder(const KafkaTable& table) : table_(table) {}
  Status MakeEncoders();
  Status AddKeysAndValues(const Batch& batch);
  Status AddTopics(const Column& topics);
  Status AddTimestamps(const Column& times);
  Status AddHeaders(const Column& maps);

  const KafkaTable& table_;
  // Null without a key.
  std::unique_ptr<MessageEncoder> key_encoder_;
  std::unique_ptr<MessageEncoder> value_encoder_;
  std::optional<size_t> topic_column_;
  std::optional<size_t> timestamp_column_;
  std::optional<size_t> headers_column_;
  TopicNames checked_topics_;

  std::vector<uint32_t> rows_;
  EncodedMessages keys_;
  EncodedMessages values_;
  EncodedMessages headers_;
  std::vector<KafkaRecord> records_;
};

}  // namespace weir
