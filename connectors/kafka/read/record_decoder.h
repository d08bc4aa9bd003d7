#pragma once

#include <memory>
#include <vector>

#include "common/connector/source.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/kafka_table.h"

namespace weir {

// The metadata columns that can be read: those of a message, and those that the format finds in its value.
std::vector<Field> ReadableKafkaMetadata(const KafkaTable& table);

// Makes rows of the keys, values and metadata of one partition's messages.
class RecordDecoder {
 public:
  // `table` must outlive it.
  static StatusOr<std::unique_ptr<RecordDecoder>> Make(const KafkaTable& table, TopicPartition place,
                                                       const ReadRequest& request);

  [[nodiscard]] size_t rows() const { return value_.rows->size(); }
  [[nodiscard]] bool HasRoom(size_t max_rows) const { return value_.rows->HasRoom(max_rows); }
  // A bad message is an error, or a dead letter in `result`.
  Status Add(const rd_kafka_message_s& message, ReadResult& result);
  // Moves the rows so far to `result`.
  void Finish(ReadResult& result);

 private:
  struct Part {
    std::unique_ptr<BatchFiller> rows;
    std::unique_ptr<MessageDecoder> decoder;

    // What is read of it, by the table's names.
    std::vector<Field> fields;
    std::vector<Field> metadata;

    Status Open(const MessagePart& part, std::vector<std::string> primary_key, const TimeZone& zone);
  };
  enum class Origin : uint8_t { kKey, kValue, kMessage };

  RecordDecoder(const KafkaTable& table, TopicPartition place) : table_(table), place_(std::move(place)) {}
  Status ChooseMetadata(std::span<const Field> wanted);
  Status AddKey(const rd_kafka_message_s& message, size_t first_row);
  void AddMetadata(const rd_kafka_message_s& message);
  Status Refuse(const rd_kafka_message_s& message, bool for_key, const Status& error, ReadResult& result);

  const KafkaTable& table_;
  const TopicPartition place_;
  // For each column that is read, metadata included.
  std::vector<Origin> origins_;
  Part value_;
  // These have a row for each message that gave rows. The key has no decoder unless it is read.
  Part key_;
  std::unique_ptr<BatchBuilder> metadata_;
  std::vector<size_t> metadata_keys_;
  // For each row, the number of its message among those.
  std::vector<uint32_t> messages_;
};

}  // namespace weir
