#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "common/connector/sink.h"
#include "connectors/kafka/write/producer.h"
#include "connectors/kafka/write/record_encoder.h"
#include "connectors/kafka/write/record_screen.h"

namespace weir {

// What the writers of both guarantees do: makes messages of rows, and adds those that Kafka will take.
class RecordWriter : public SinkWriter {
 public:
  // `table` must outlive it.
  RecordWriter(const KafkaTable& table, std::unique_ptr<RecordEncoder> encoder, std::unique_ptr<KafkaProducer> producer)
      : encoder_(std::move(encoder)), producer_(std::move(producer)), screen_(table, *producer_) {}

  Status Write(const Batch& batch) final {
    WEIR_ASSIGN_OR_RETURN(const std::span<const KafkaRecord> records, encoder_->Encode(batch));
    return WriteRecords(records);
  }

  Status WriteRecords(std::span<const KafkaRecord> records) {
    WEIR_ASSIGN_OR_RETURN(records, screen_.Pass(records));
    return Add(records);
  }

  std::vector<DeadLetter> TakeDeadLetters() final { return screen_.TakeDeadLetters(); }

 protected:
  virtual Status Add(std::span<const KafkaRecord> records) = 0;
  KafkaProducer& producer() { return *producer_; }

 private:
  const std::unique_ptr<RecordEncoder> encoder_;
  const std::unique_ptr<KafkaProducer> producer_;
  RecordScreen screen_;
};

}  // namespace weir
