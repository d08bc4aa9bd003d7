#include "connectors/kafka/write/transactional_writer.h"

#include <algorithm>

#include "connectors/kafka/write/transaction_log.h"

namespace weir {
namespace {

// Bounds a subtask's memory, and keeps each transaction far from its timeout.
constexpr size_t kTransactionBytes = 16 << 20;
// A sequence is the number of a checkpoint, and in these low bits, that of a transaction within it.
constexpr int kSequenceBits = 20;
// A marker older than this is set again before a checkpoint depends on it, as brokers forget old offsets.
constexpr Millis kMarkerFreshness = 600'000;

class TransactionalWriter final : public RecordWriter {
 public:
  TransactionalWriter(const KafkaTable& table, const WriteRequest& request, std::unique_ptr<RecordEncoder> encoder,
                      std::unique_ptr<KafkaProducer> producer, std::optional<int64_t> marker)
      : RecordWriter(table, request, std::move(encoder), std::move(producer)), files_(request), marker_(marker) {
    log_.set_subtask(request.subtask);
    log_.set_id(TransactionalId(table, request, request.subtask));
  }

  StatusOr<SinkItems> Prepare(uint64_t checkpoint, bool /*closing*/) override {
    WEIR_RETURN_IF_ERROR(Seal());
    if (log_.pending().empty()) topics_.clear();
    topics_.merge(std::exchange(new_topics_, {}));
    log_.mutable_marker_topics()->Assign(topics_.begin(), topics_.end());
    auto sequence = static_cast<int64_t>(checkpoint << kSequenceBits);
    for (PendingTransaction& transaction : std::exchange(sealed_, {})) {
      transaction.set_sequence(sequence++);
      *log_.add_pending() = std::move(transaction);
    }
    // With a marker in place before any checkpoint needs one, a missing marker never means "not committed yet".
    const bool is_marked =
        WallMillis() - marked_at_ <= kMarkerFreshness && std::ranges::includes(marked_topics_, topics_);
    if (!log_.pending().empty() && !is_marked)
      WEIR_RETURN_IF_ERROR(Transact("", marker_.value_or(log_.pending(0).sequence() - 1)));
    // Even with nothing pending, so that a restore fences the id.
    return SinkItems{kTransactionLog.Encode(log_)};
  }

  Status OnCompleted(uint64_t checkpoint) override {
    while (!log_.pending().empty() &&
           static_cast<uint64_t>(log_.pending(0).sequence() >> kSequenceBits) <= checkpoint) {
      const PendingTransaction& transaction = log_.pending(0);
      WEIR_ASSIGN_OR_RETURN(const std::string_view records, TransactionFiles::Load(transaction, loaded_));
      const Status sent = Transact(records, transaction.sequence());
      // The topic's rules may have changed. A restore asks for them again, and fails for good if that is no help.
      if (absl::IsFailedPrecondition(sent)) return Unavailable("{}", Message(sent));
      WEIR_RETURN_IF_ERROR(sent);
      WEIR_RETURN_IF_ERROR(files_.Remove(transaction));
      log_.mutable_pending()->DeleteSubrange(0, 1);
    }
    return OkStatus();
  }

 private:
  Status Add(std::span<const KafkaRecord> records) override {
    AddTopicsOf(records, new_topics_);
    AppendRecords(records, open_);
    return open_.size() < kTransactionBytes ? OkStatus() : Seal();
  }

  Status Seal() {
    if (open_.empty()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(sealed_.emplace_back(), files_.Store(log_.subtask(), open_));
    open_.clear();
    return OkStatus();
  }

  Status Transact(std::string_view records, int64_t marker) {
    WEIR_RETURN_IF_ERROR(producer().Transact(records, topics_, marker));
    marker_ = marker;
    log_.set_marker(marker);
    marked_topics_ = topics_;
    marked_at_ = WallMillis();
    return OkStatus();
  }

  TransactionFiles files_;
  TransactionLog log_;
  // The log's marker topics.
  TopicNames topics_;
  // Where the marker must stay until the next transaction lands.
  std::optional<int64_t> marker_;
  TopicNames marked_topics_;
  Millis marked_at_ = 0;
  // The records since the last barrier, and their topics.
  std::vector<PendingTransaction> sealed_;
  std::string open_;
  TopicNames new_topics_;
  std::string loaded_;
};

}  // namespace

std::unique_ptr<RecordWriter> MakeTransactionalWriter(const KafkaTable& table, const WriteRequest& request,
                                                      std::unique_ptr<RecordEncoder> encoder,
                                                      std::unique_ptr<KafkaProducer> producer,
                                                      std::optional<int64_t> marker) {
  return std::make_unique<TransactionalWriter>(table, request, std::move(encoder), std::move(producer), marker);
}

}  // namespace weir
