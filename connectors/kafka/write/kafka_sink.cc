#include "connectors/kafka/kafka.h"
#include "connectors/kafka/write/restored_transactions.h"
#include "connectors/kafka/write/transactional_writer.h"

namespace weir {
namespace {

// At least once: rows leave at once, and a checkpoint waits until the brokers have them.
class DirectWriter final : public RecordWriter {
 public:
  using RecordWriter::RecordWriter;

  StatusOr<std::vector<std::string>> Prepare(uint64_t /*checkpoint*/, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(producer().Flush());
    return std::vector<std::string>();
  }

 private:
  Status Add(std::span<const KafkaRecord> records) override { return producer().Send(records); }
};

Status WriteAnew(std::span<const PendingTransaction> transactions, RecordWriter& writer) {
  std::string buffer;
  for (const PendingTransaction& transaction : transactions) {
    WEIR_ASSIGN_OR_RETURN(const std::string_view records, TransactionFiles::Load(transaction, buffer));
    WEIR_RETURN_IF_ERROR(
        ForEachPart(records, [&](std::span<const KafkaRecord> part) { return writer.WriteRecords(part); }));
  }
  return OkStatus();
}

// It must outlive its writers.
class KafkaSink final : public Sink {
 public:
  KafkaSink(const TableSpec& table, TableOptions& options) : table_(table, options) {
    for (const MessagePart* part : {&table_.key, &table_.value}) {
      if (part->format && options.status().ok()) options.Fail(part->format->MakeMessageEncoder().status());
    }
    if (table_.exactly_once) table_.properties.WarnOfOverridden(TransactionSettings(), options);
  }

  [[nodiscard]] ChangeMode change_mode() const override { return table_.change_mode(); }
  [[nodiscard]] std::vector<Field> metadata() const override { return WritableKafkaMetadata(); }
  [[nodiscard]] bool sets_rows_aside() const override { return true; }

  [[nodiscard]] SinkGuarantee guarantee(bool /*updating*/) const override {
    if (!table_.exactly_once)
      return {table_.upserts ? "at least once, and each key ends at its right value" : "at least once"};
    return {.promise = "exactly once, for readers with isolation.level=read_committed",
            .waits_for_checkpoint = true,
            .checkpoint_interval = 1000};
  }

  [[nodiscard]] StatusOr<std::unique_ptr<SinkWriter>> Open(const WriteRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(auto encoder, RecordEncoder::Make(table_, request.metadata));
    WEIR_ASSIGN_OR_RETURN(auto producer, OpenProducer(request));
    WEIR_ASSIGN_OR_RETURN(const UnsentTransactions unsent,
                          SettleRestored(table_, request, table_.exactly_once ? producer.get() : nullptr));
    if (table_.topics.names.size() == 1) WEIR_RETURN_IF_ERROR(producer->RulesOf(table_.topics.names[0]).status());
    std::unique_ptr<RecordWriter> writer =
        table_.exactly_once
            ? MakeTransactionalWriter(table_, request, std::move(encoder), std::move(producer), unsent.marker)
            : std::make_unique<DirectWriter>(table_, std::move(encoder), std::move(producer));
    WEIR_RETURN_IF_ERROR(WriteAnew(unsent.transactions, *writer));
    return writer;
  }

 private:
  [[nodiscard]] StatusOr<std::unique_ptr<KafkaProducer>> OpenProducer(const WriteRequest& request) const {
    StatusOr<std::unique_ptr<KafkaProducer>> producer =
        KafkaProducer::Open(table_, {request.subtask, table_.exactly_once ? TransactionalId(table_, request) : ""});
    // What has never worked is more likely a mistake than an outage, so it ends the job.
    if (absl::IsUnavailable(producer.status()) && request.attempt <= 1)
      return FailedPrecondition("{}", Message(producer.status()));
    return producer;
  }

  const KafkaTable table_;
};

}  // namespace

std::unique_ptr<Sink> MakeKafkaSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<KafkaSink>(table, options);
}

}  // namespace weir
