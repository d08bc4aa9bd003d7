#include "common/connector/kafka/kafka.h"
#include "common/connector/kafka/transactional_writer.h"

namespace weir {
namespace {

// At least once: rows leave at once, and a checkpoint waits until the brokers have them.
class DirectWriter final : public SinkWriter {
 public:
  DirectWriter(std::unique_ptr<RecordEncoder> encoder, std::unique_ptr<KafkaProducer> producer)
      : encoder_(std::move(encoder)), producer_(std::move(producer)) {}

  Status Write(const Batch& batch) override {
    WEIR_ASSIGN_OR_RETURN(const std::span<const KafkaRecord> records, encoder_->Encode(batch));
    return producer_->Send(records);
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t /*checkpoint*/, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(producer_->Flush());
    return std::vector<std::string>();
  }

 private:
  const std::unique_ptr<RecordEncoder> encoder_;
  const std::unique_ptr<KafkaProducer> producer_;
};

// It must outlive its writers.
class KafkaSink final : public Sink {
 public:
  KafkaSink(const TableSpec& table, TableOptions& options) : table_(table, options) {
    for (const MessagePart* part : {&table_.key, &table_.value}) {
      if (part->format && options.status().ok()) options.Fail(part->format->MakeMessageEncoder().status());
    }
  }

  [[nodiscard]] ChangeMode change_mode() const override { return table_.change_mode(); }
  [[nodiscard]] std::vector<Field> metadata() const override { return WritableKafkaMetadata(); }

  [[nodiscard]] StatusOr<std::unique_ptr<SinkWriter>> Open(const WriteRequest& request) const override {
    const KafkaProducer::Identity identity = {request.subtask,
                                              table_.exactly_once ? TransactionalId(table_, request) : ""};
    WEIR_ASSIGN_OR_RETURN(auto producer, KafkaProducer::Make(table_, identity, request.cancelled));
    WEIR_ASSIGN_OR_RETURN(auto encoder, RecordEncoder::Make(table_, request.metadata, producer->max_message_bytes()));
    // What has never worked is more likely a mistake than an outage, so it ends the job.
    const Status greeted = producer->Greet();
    if (absl::IsUnavailable(greeted) && request.attempt <= 1) return FailedPrecondition("{}", Message(greeted));
    WEIR_RETURN_IF_ERROR(greeted);
    if (table_.topics.names.size() == 1) WEIR_RETURN_IF_ERROR(producer->FindTopic(table_.topics.names[0]).status());

    if (table_.exactly_once) WEIR_RETURN_IF_ERROR(producer->Fence());
    WEIR_RETURN_IF_ERROR(SettleRestored(table_, request, table_.exactly_once ? producer.get() : nullptr));
    if (table_.exactly_once) return MakeTransactionalWriter(table_, request, std::move(encoder), std::move(producer));
    return std::make_unique<DirectWriter>(std::move(encoder), std::move(producer));
  }

 private:
  const KafkaTable table_;
};

}  // namespace

std::unique_ptr<Sink> MakeKafkaSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<KafkaSink>(table, options);
}

}  // namespace weir
