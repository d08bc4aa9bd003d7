#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/connector/dead_letters.h"
#include "common/connector/sink.h"
#include "connectors/kafka/write/producer.h"
#include "connectors/kafka/write/record_encoder.h"
#include "connectors/kafka/write/record_screen.h"

namespace weir {

// What the writers of both guarantees do: makes messages of rows, and adds those that Kafka will take.
class RecordWriter : public SinkWriter {
 public:
  // `table` must outlive it.
  RecordWriter(const KafkaTable& table, const WriteRequest& request, std::unique_ptr<RecordEncoder> encoder,
               std::unique_ptr<KafkaProducer> producer);

  Status Write(const Batch& batch) final;
  Status WriteRecords(std::span<const KafkaRecord> records);
  std::vector<DeadLetter> TakeDeadLetters() final;

 protected:
  virtual Status Add(std::span<const KafkaRecord> records) = 0;
  KafkaProducer& producer() { return *producer_; }

 private:
  // For a batch with rows of which no message can be made.
  Status WriteEncodable(const Batch& batch);

  // The table's columns, and then the metadata.
  const Type row_type_;
  const bool deletes_instead_;
  const std::unique_ptr<RecordEncoder> encoder_;
  const std::unique_ptr<KafkaProducer> producer_;
  RecordScreen screen_;
  RefusedRows refused_;
};

}  // namespace weir
