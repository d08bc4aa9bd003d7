#pragma once

#include <memory>
#include <vector>

#include "common/connector/kafka/client.h"
#include "common/connector/kafka/kafka_table.h"

namespace weir {

// The metadata columns that can be read.
std::vector<Field> ReadableKafkaMetadata();

// Makes rows of the keys, values and metadata of one partition's messages.
class RecordDecoder {
 public:
  // `table` must outlive it.
  static StatusOr<std::unique_ptr<RecordDecoder>> Make(const KafkaTable& table, TopicPartition place,
                                                       const ReadRequest& request);

  [[nodiscard]] size_t rows() const { return value_.rows->size(); }
  // A bad message is an error, or a dead letter in `result`.
  Status Add(const rd_kafka_message_s& message, ReadResult& result);
  // Moves the rows so far to `result`.
  void Finish(ReadResult& result);

 private:
  struct Part {
    std::unique_ptr<BatchFiller> rows;
    std::unique_ptr<MessageDecoder> decoder;

    Status Open(const MessagePart& part, std::vector<Field> fields, const TimeZone& zone);
  };

  RecordDecoder(const KafkaTable& table, TopicPartition place) : table_(table), place_(std::move(place)) {}
  Status AddKey(const rd_kafka_message_s& message, size_t first_row);
  void AddMetadata(const rd_kafka_message_s& message);
  Status Refuse(const rd_kafka_message_s& message, bool for_key, const Status& error, ReadResult& result);

  const KafkaTable& table_;
  const TopicPartition place_;
  // For each column that is read, whether it comes from the key.
  std::vector<bool> from_key_;
  Part value_;
  // These have a row for each message that gave rows. The key has no decoder unless it is read.
  Part key_;
  std::unique_ptr<BatchBuilder> metadata_;
  std::vector<size_t> metadata_keys_;
  // For each row, the number of its message among those.
  std::vector<uint32_t> messages_;
};

}  // namespace weir
