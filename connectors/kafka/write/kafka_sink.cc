#include "common/connector/retry.h"
#include "connectors/kafka/kafka.h"
#include "connectors/kafka/write/kafka_committer.h"
#include "connectors/kafka/write/transaction_log.h"
#include "connectors/kafka/write/transactional_writer.h"

namespace weir {
namespace {

// At least once: rows leave at once, and a checkpoint waits until the brokers have them.
class DirectWriter final : public RecordWriter {
 public:
  using RecordWriter::RecordWriter;

  StatusOr<SinkItems> Prepare(uint64_t /*checkpoint*/, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(producer().Flush());
    return SinkItems();
  }

 private:
  Status Add(std::span<const KafkaRecord> records) override { return producer().Send(records); }
};

Status WriteAnew(const TransactionLog& log, RecordWriter& writer) {
  std::string buffer;
  for (const PendingTransaction& transaction : log.pending()) {
    WEIR_ASSIGN_OR_RETURN(const std::string_view records, TransactionFiles::Load(transaction, buffer));
    WEIR_RETURN_IF_ERROR(
        ForEachPart(records, [&](std::span<const KafkaRecord> part) { return writer.WriteRecords(part); }));
  }
  return OkStatus();
}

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

  [[nodiscard]] StatusOr<std::unique_ptr<SinkWriter>> OpenWriter(const WriteRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(auto encoder, RecordEncoder::Make(table_, request.metadata));
    const std::string id = table_.exactly_once ? TransactionalId(table_, request, request.subtask) : "";
    StatusOr<std::unique_ptr<KafkaProducer>> producer =
        KafkaProducer::Open(table_, {request.subtask, id, request.untried});
    WEIR_RETURN_IF_ERROR(AtFirstContact(producer.status(), request.untried));
    if (table_.topics.names.size() == 1) WEIR_RETURN_IF_ERROR((*producer)->RulesOf(table_.topics.names[0]).status());

    WEIR_ASSIGN_OR_RETURN(std::vector<TransactionLog> unsent, kTransactionLog.DecodeAll(request.handed_back));
    std::erase_if(unsent,
                  [&](const TransactionLog& log) { return log.subtask() % request.parallelism != request.subtask; });
    std::optional<int64_t> marker;
    if (const auto own = std::ranges::find(unsent, id, &TransactionLog::id); own != unsent.end())
      marker = own->pending(0).sequence() - 1;
    std::unique_ptr<RecordWriter> writer =
        table_.exactly_once ? MakeTransactionalWriter(table_, request, std::move(encoder), *std::move(producer), marker)
                            : std::make_unique<DirectWriter>(table_, request, std::move(encoder), *std::move(producer));
    for (const TransactionLog& log : unsent) WEIR_RETURN_IF_ERROR(WriteAnew(log, *writer));
    return writer;
  }

  [[nodiscard]] StatusOr<std::unique_ptr<Committer>> OpenCommitter(const SinkContext& context) const override {
    return MakeKafkaCommitter(table_, context);
  }

 private:
  const KafkaTable table_;
};

}  // namespace

std::unique_ptr<Sink> MakeKafkaSink(const TableSpec& table, TableOptions& options) {
  return std::make_unique<KafkaSink>(table, options);
}

}  // namespace weir
