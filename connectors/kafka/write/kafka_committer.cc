#include "connectors/kafka/write/kafka_committer.h"

#include <algorithm>

#include "common/base/log.h"
#include "common/connector/at_once.h"
#include "connectors/kafka/write/record_screen.h"
#include "connectors/kafka/write/transaction_log.h"

namespace weir {
namespace {

// Sends those of one id's pending transactions that have not landed.
class Replay {
 public:
  // REQUIRES: `producer` has fenced the id, so that none lands later.
  Replay(const KafkaTable& table, const TransactionLog& log, KafkaProducer& producer)
      : table_(table), log_(log), producer_(producer) {}

  // Gives how many of them, from the first, are settled.
  StatusOr<int> Run(const TransactionFiles& files) {
    WEIR_RETURN_IF_ERROR(ReadMarker());
    int settled = 0;
    for (const PendingTransaction& transaction : log_.pending()) {
      WEIR_ASSIGN_OR_RETURN(const std::optional<std::string_view> records, RecordsToSend(transaction));
      if (records) {
        WEIR_ASSIGN_OR_RETURN(const bool sets_aside, HoldsDeadLetters(*records));
        if (sets_aside) break;
        WEIR_RETURN_IF_ERROR(producer_.Transact(*records, marked_topics_, transaction.sequence()));
      }
      WEIR_RETURN_IF_ERROR(files.Remove(transaction));
      ++settled;
    }
    return settled;
  }

 private:
  // Each transaction sets the marker in all of the log's topics, so any that is left tells.
  Status ReadMarker() {
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaClient> group, MakeGroupClient(table_.properties, log_.id()));
    PartitionOffsets markers;
    for (const std::string& topic : log_.marker_topics()) markers[{topic, 0}] = 0;
    WEIR_ASSIGN_OR_RETURN(markers, group->ReadCommitted(markers, patience_));
    for (const auto& [place, marker] : markers) {
      if (marker < log_.marker()) continue;
      landed_ = std::max(landed_.value_or(marker), marker);
      marked_topics_.insert(place.topic);
    }
    return OkStatus();
  }

  StatusOr<std::optional<std::string_view>> RecordsToSend(const PendingTransaction& transaction) {
    if (landed_ ? transaction.sequence() <= *landed_ : table_.on_missing_marker == "skip") return std::nullopt;
    const StatusOr<std::string_view> records = TransactionFiles::Load(transaction, buffer_);
    // Without a marker, this still tells: a file is removed only once its rows have landed.
    if (!landed_ && absl::IsNotFound(records.status())) return std::nullopt;
    WEIR_RETURN_IF_ERROR(records.status());
    if (landed_) return *records;

    TopicNames topics;
    WEIR_RETURN_IF_ERROR(ForEachPart(*records, [&](std::span<const KafkaRecord> part) {
      AddTopicsOf(part, topics);
      return OkStatus();
    }));
    if (table_.on_missing_marker == "resend") {
      marked_topics_.merge(topics);
      return *records;
    }
    WEIR_RETURN_IF_ERROR(CheckAllDeleted(topics));
    return std::nullopt;
  }

  // Whether or not rows have landed, none would be left in a topic that was deleted since.
  Status CheckAllDeleted(const TopicNames& topics) {
    WEIR_ASSIGN_OR_RETURN(const auto listed, producer_.client().ListTopics(patience_));
    for (const std::string& topic : topics) {
      if (!listed.contains(topic)) continue;
      return FailedPrecondition(
          "cannot tell whether the last rows before the checkpoint reached topic '{}': their commit marker, an offset "
          "of group '{}', is gone, as happens after the broker's offsets.retention.minutes or when the topic is made "
          "again; look at the end of the topic, and set 'sink.on-missing-marker' to 'resend' or 'skip'",
          topic, log_.id());
    }
    LogWarning("{} was deleted, so the last rows before the checkpoint are not sent again", TopicsText(topics));
    return OkStatus();
  }

  StatusOr<bool> HoldsDeadLetters(std::string_view records) {
    if (!table_.keeps_dead_letters) return false;
    RecordScreen screen(table_, producer_, /*deletes_instead=*/false);
    WEIR_RETURN_IF_ERROR(
        ForEachPart(records, [&](std::span<const KafkaRecord> part) { return screen.Pass(part).status(); }));
    return !screen.TakeDeadLetters().empty();
  }

  const KafkaTable& table_;
  const TransactionLog& log_;
  KafkaProducer& producer_;
  const Patience patience_;
  // The sequence of the last transaction that has landed, unless no marker is left.
  std::optional<int64_t> landed_;
  TopicNames marked_topics_;
  std::string buffer_;
};

class KafkaCommitter final : public Committer {
 public:
  KafkaCommitter(const KafkaTable& table, const SinkContext& context)
      : table_(table), context_(context), files_(context) {}

  StatusOr<Recovery> Recover(std::span<const std::string> items) override {
    WEIR_ASSIGN_OR_RETURN(std::vector<TransactionLog> logs, kTransactionLog.DecodeAll(items));
    WEIR_RETURN_IF_ERROR(ForEachAtOnce(logs.size(), [&](size_t i) { return Settle(logs[i]); }));
    if (table_.exactly_once) WEIR_RETURN_IF_ERROR(files_.RemoveAbandoned(logs));
    Recovery recovery;
    for (const TransactionLog& log : logs) {
      if (!log.pending().empty()) recovery.handed_back.push_back(kTransactionLog.Encode(log));
    }
    return recovery;
  }

  StatusOr<SinkItems> Commit(std::span<const std::string> /*items*/) override { return SinkItems(); }

 private:
  // Leaves in `log` what is to be handed back. To open a producer fences its id, which a writer does for its own.
  Status Settle(TransactionLog& log) const {
    const bool has_writer = table_.exactly_once && log.subtask() < context_.parallelism &&
                            log.id() == TransactionalId(table_, context_, log.subtask());
    if (has_writer && log.pending().empty()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaProducer> producer,
                          KafkaProducer::Open(table_, {log.subtask(), log.id()}));
    if (log.pending().empty()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const int settled, Replay(table_, log, *producer).Run(files_));
    log.mutable_pending()->DeleteSubrange(0, settled);
    return OkStatus();
  }

  const KafkaTable& table_;
  const SinkContext context_;
  const TransactionFiles files_;
};

}  // namespace

std::unique_ptr<Committer> MakeKafkaCommitter(const KafkaTable& table, const SinkContext& context) {
  return std::make_unique<KafkaCommitter>(table, context);
}

}  // namespace weir
