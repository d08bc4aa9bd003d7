#include "common/connector/kafka/transactional_writer.h"

#include "common/connector/kafka/transaction_log.h"

namespace weir {
namespace {

// Bounds a subtask's memory, and keeps each transaction far from its timeout.
constexpr size_t kTransactionBytes = 16 << 20;
// A sequence is the number of a checkpoint, and in these low bits, that of a transaction within it.
constexpr int kSequenceBits = 20;
// A marker older than this is set again before a checkpoint depends on it, as brokers forget old offsets.
constexpr Millis kMarkerFreshness = 600'000;
constexpr int64_t kNoMarker = -1;

std::string SinkNameOf(const WriteRequest& request) {
  return fmt::format("{:08x}", static_cast<uint32_t>(HashBytes(request.operator_uid)));
}

// The sequence of the last transaction that has landed. REQUIRES: the id is fenced, so that none lands later.
StatusOr<int64_t> ReadMarker(const KafkaTable& table, const TransactionLog& log, const std::atomic<bool>* cancelled) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaClient> group, MakeGroupClient(table.properties, log.id));
  WEIR_ASSIGN_OR_RETURN(const PartitionOffsets found,
                        group->ReadCommitted({{{log.marker_topic, 0}, 0}}, {.cancelled = cancelled}));
  if (!found.empty() && found.begin()->second >= log.marker) return found.begin()->second;
  if (table.on_missing_marker != "fail") return table.on_missing_marker == "skip" ? INT64_MAX : kNoMarker;
  return FailedPrecondition(
      "cannot tell whether the last rows before the checkpoint reached topic '{}': their commit marker, an offset of "
      "group '{}', is gone, as happens after the broker's offsets.retention.minutes; look at the end of the topic, and "
      "set 'sink.on-missing-marker' to 'resend' or 'skip'",
      log.marker_topic, log.id);
}

Status Replay(const KafkaTable& table, const TransactionLog& log, KafkaProducer& producer, TransactionFiles& files,
              const std::atomic<bool>* cancelled) {
  if (log.pending.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const int64_t landed, ReadMarker(table, log, cancelled));
  std::string buffer;
  for (const PendingTransaction& transaction : log.pending) {
    if (transaction.sequence > landed) {
      const StatusOr<std::string_view> records = TransactionFiles::Load(transaction, buffer);
      // Without a marker, this still tells: a file is removed only once its rows have landed.
      if (landed == kNoMarker && absl::IsNotFound(records.status())) continue;
      WEIR_RETURN_IF_ERROR(records.status());
      WEIR_RETURN_IF_ERROR(producer.Transact(*records, log.marker_topic, transaction.sequence));
    }
    WEIR_RETURN_IF_ERROR(files.Remove(transaction));
  }
  return OkStatus();
}

class TransactionalWriter final : public SinkWriter {
 public:
  TransactionalWriter(const KafkaTable& table, const WriteRequest& request, std::unique_ptr<RecordEncoder> encoder,
                      std::unique_ptr<KafkaProducer> producer)
      : encoder_(std::move(encoder)),
        producer_(std::move(producer)),
        files_(request, SinkNameOf(request)),
        log_{request.subtask, TransactionalId(table, request)} {}

  Status Write(const Batch& batch) override {
    WEIR_ASSIGN_OR_RETURN(const std::span<const KafkaRecord> records, encoder_->Encode(batch));
    if (log_.marker_topic.empty() && !records.empty()) log_.marker_topic = records[0].topic;
    AppendRecords(records, open_);
    return open_.size() < kTransactionBytes ? OkStatus() : Seal();
  }

  StatusOr<std::vector<std::string>> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(Seal());
    auto sequence = static_cast<int64_t>(checkpoint << kSequenceBits);
    for (PendingTransaction& transaction : std::exchange(sealed_, {})) {
      transaction.sequence = sequence++;
      log_.pending.push_back(std::move(transaction));
    }
    // With a marker in place before any checkpoint needs one, a missing marker never means "not committed yet".
    if (!log_.pending.empty() && WallMillis() - marked_at_ > kMarkerFreshness)
      WEIR_RETURN_IF_ERROR(Transact("", log_.pending.front().sequence - 1));
    // Even with nothing pending, so that whoever inherits the id fences it.
    return std::vector{log_.Encode()};
  }

  Status Commit(uint64_t checkpoint) override {
    while (!log_.pending.empty() &&
           static_cast<uint64_t>(log_.pending.front().sequence >> kSequenceBits) <= checkpoint) {
      const PendingTransaction& transaction = log_.pending.front();
      WEIR_ASSIGN_OR_RETURN(const std::string_view records, TransactionFiles::Load(transaction, loaded_));
      WEIR_RETURN_IF_ERROR(Transact(records, transaction.sequence));
      WEIR_RETURN_IF_ERROR(files_.Remove(transaction));
      log_.pending.pop_front();
    }
    return OkStatus();
  }

 private:
  Status Seal() {
    if (open_.empty()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(sealed_.emplace_back(), files_.Store(open_));
    open_.clear();
    return OkStatus();
  }

  Status Transact(std::string_view records, int64_t marker) {
    WEIR_RETURN_IF_ERROR(producer_->Transact(records, log_.marker_topic, marker));
    log_.marker = marker;
    marked_at_ = WallMillis();
    return OkStatus();
  }

  const std::unique_ptr<RecordEncoder> encoder_;
  const std::unique_ptr<KafkaProducer> producer_;
  TransactionFiles files_;
  TransactionLog log_;
  Millis marked_at_ = 0;
  // The records since the last barrier.
  std::vector<PendingTransaction> sealed_;
  std::string open_;
  std::string loaded_;
};

}  // namespace

std::string TransactionalId(const KafkaTable& table, const WriteRequest& request) {
  return fmt::format("{}-{}-{}-{}", table.transactional_id_prefix, request.job_id, SinkNameOf(request),
                     request.subtask);
}

Status SettleRestored(const KafkaTable& table, const WriteRequest& request, KafkaProducer* own) {
  std::vector<TransactionLog> logs;
  for (const std::string& item : request.restored) {
    WEIR_ASSIGN_OR_RETURN(logs.emplace_back(), TransactionLog::Decode(item));
  }
  TransactionFiles files(request, SinkNameOf(request));
  for (const TransactionLog& log : logs) {
    if (log.subtask % request.parallelism != request.subtask) continue;
    std::unique_ptr<KafkaProducer> heir;
    if (own == nullptr || log.id != TransactionalId(table, request)) {
      WEIR_ASSIGN_OR_RETURN(heir, KafkaProducer::Make(table, {log.subtask, log.id}, request.cancelled));
      WEIR_RETURN_IF_ERROR(heir->Fence());
    }
    WEIR_RETURN_IF_ERROR(Replay(table, log, heir ? *heir : *own, files, request.cancelled));
  }
  return own != nullptr && request.subtask == 0 ? files.RemoveAbandoned(logs) : OkStatus();
}

std::unique_ptr<SinkWriter> MakeTransactionalWriter(const KafkaTable& table, const WriteRequest& request,
                                                    std::unique_ptr<RecordEncoder> encoder,
                                                    std::unique_ptr<KafkaProducer> producer) {
  return std::make_unique<TransactionalWriter>(table, request, std::move(encoder), std::move(producer));
}

}  // namespace weir
