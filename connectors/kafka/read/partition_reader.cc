#include "connectors/kafka/read/partition_reader.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "connectors/kafka/read/consumer.h"
#include "connectors/kafka/read/record_decoder.h"

namespace weir {
namespace {

constexpr size_t kMostBytesInRead = 4 << 20;
// So few that they are still in the cache when they are decoded.
constexpr size_t kMessagesTakenAtOnce = 256;
// Messages wake the reader. This is for the news of an outage.
constexpr int64_t kPartitionRestUs = 500'000;

constexpr std::string_view kHowLogsChange = "the topic may have been deleted and made again, or its log truncated";

struct LogBounds {
  int64_t first = 0;
  int64_t end = 0;
};

struct MessageDeleter {
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
};
using MessagePtr = std::unique_ptr<rd_kafka_message_t, MessageDeleter>;

bool IsDamage(rd_kafka_resp_err_t code) {
  // The last is for a batch of an unknown version or compression.
  return code == RD_KAFKA_RESP_ERR_INVALID_MSG || code == RD_KAFKA_RESP_ERR__BAD_MSG ||
         code == RD_KAFKA_RESP_ERR__BAD_COMPRESSION || code == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED;
}

// Has a queue of its own, so that the task chooses which partition to read.
class PartitionReader final : public SplitReader {
 public:
  PartitionReader(KafkaConsumer& consumer, rd_kafka_topic_t* topic, PartitionSplit split,
                  std::unique_ptr<RecordDecoder> decoder, bool replays)
      : consumer_(consumer),
        client_(consumer_.client()),
        topic_(topic),
        queue_(rd_kafka_queue_new(client_.handle())),
        split_(std::move(split)),
        decoder_(std::move(decoder)),
        patience_(kFirstContact),
        replays_(replays) {}

  ~PartitionReader() override {
    rd_kafka_queue_cb_event_enable(queue_, nullptr, nullptr);
    StopFetching();
    rd_kafka_queue_destroy(queue_);
  }

  void WakeWith(const std::function<void()>& wake) override {
    wake_ = wake;
    rd_kafka_queue_cb_event_enable(
        queue_, [](rd_kafka_t*, void* self) { static_cast<PartitionReader*>(self)->wake_(); }, this);
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    ReadResult result;
    consumer_.TakeWarnings(result.warnings);
    const uint64_t outages = client_.outages();
    log_in_doubt_ |= std::exchange(outages_, outages) != outages;
    size_t messages = 0;
    size_t bytes = 0;
    MessagePtr last_row;
    while (!ended() && messages < max_rows && decoder_->HasRoom(max_rows) && bytes < kMostBytesInRead) {
      if (!fetching_) WEIR_RETURN_IF_ERROR(StartFetching());
      MessagePtr message = Take(result);
      if (!message) {
        result.ready_at_us = SteadyMicros() + kPartitionRestUs;
        break;
      }
      ++messages;
      bytes += message->len + message->key_len;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR || look_back_ || log_in_doubt_) [[unlikely]] {
        SetLandmark(std::exchange(last_row, nullptr));
        WEIR_ASSIGN_OR_RETURN(const bool is_row, Examine(*message, result));
        if (!is_row) continue;
      }
      if (message->offset < split_.stop) WEIR_RETURN_IF_ERROR(decoder_->Add(*message, result));
      MoveTo(message->offset + 1);
      at_end_ = false;
      last_row = std::move(message);
    }
    SetLandmark(std::move(last_row));
    decoder_->Finish(result);
    KeepFetching(messages, bytes, result.ready_at_us != 0);
    result.ended = ended();
    result.pace = at_end_ ? ReadResult::Pace::kSteady : ReadResult::Pace::kBehind;
    return result;
  }

  [[nodiscard]] uint64_t Lag() const override {
    if (at_end_ || ended() || split_.from_earliest) return 0;
    return std::max<int64_t>(std::min(consumer_.EndOf(split_.place), split_.stop) - split_.next, 0);
  }

  Status Skip(uint64_t rows) override {
    StopFetching();
    MoveTo(split_.next + static_cast<int64_t>(rows));
    split_.landmark.reset();
    return ended() ? OkStatus() : StartFetching();
  }

  [[nodiscard]] Split Remaining() const override { return split_.ToSplit(); }

 private:
  [[nodiscard]] bool ended() const { return split_.next >= split_.stop; }

  void MoveTo(int64_t offset) {
    split_.next = std::min(offset, split_.stop);
    split_.from_earliest = false;
  }

  void SetLandmark(MessagePtr last_row) {
    if (last_row) split_.landmark = Landmark::Of(*last_row);
  }

  Status StartFetching() {
    look_back_.reset();
    log_in_doubt_ = false;
    const int64_t log_start = std::exchange(log_start_, 0);
    if (!std::exchange(skips_look_back_, false) && !split_.from_earliest)
      look_back_.emplace(split_.landmark, split_.next, log_start);
    const int64_t start = look_back_ ? look_back_->start() : split_.next;
    if (rd_kafka_consume_start_queue(topic_, split_.place.partition, start, queue_) != 0)
      return Annotate(client_.Error(rd_kafka_last_error()), "cannot read " + split_.place.ToString());
    fetching_ = true;
    return OkStatus();
  }

  // librdkafka drops what is still in the queue.
  void StopFetching() {
    while (next_taken_ < taken_count_) rd_kafka_message_destroy(taken_[next_taken_++]);
    if (std::exchange(fetching_, false)) rd_kafka_consume_stop(topic_, split_.place.partition);
    at_end_ = false;
  }

  MessagePtr Take(ReadResult& result) {
    if (next_taken_ == taken_count_) {
      const uint64_t absences = client_.absences();
      next_taken_ = 0;
      taken_count_ = std::max<ssize_t>(rd_kafka_consume_batch_queue(queue_, 0, taken_.data(), taken_.size()), 0);
      if (client_.absences() != absences) OnAbsence(result);
    }
    return MessagePtr(next_taken_ < taken_count_ ? taken_[next_taken_++] : nullptr);
  }

  void OnAbsence(ReadResult& result) {
    // A topic that is deleted has no backlog.
    at_end_ = log_in_doubt_ = true;
    if (std::exchange(last_trouble_, RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) != RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION)
      result.warnings.push_back(fmt::format("cannot read {}, which is gone", split_.place.ToString()));
  }

  // The queue can have been full only if much was taken since it was last empty.
  void KeepFetching(size_t messages, size_t bytes, bool empty) {
    messages_in_run_ += messages;
    bytes_in_run_ += bytes;
    if (messages > 0 && (messages_in_run_ >= queue_messages_ / 4 || bytes_in_run_ >= queue_bytes_ / 4)) client_.Nudge();
    if (empty) messages_in_run_ = bytes_in_run_ = 0;
  }

  // For all but the ordinary next message. True if it is to be read all the same.
  StatusOr<bool> Examine(const rd_kafka_message_t& message, ReadResult& result) {
    const bool is_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_end) {
      WEIR_RETURN_IF_ERROR(OnError(message, result));
      return false;
    }
    if (log_in_doubt_) StopFetching();
    if (fetching_ && look_back_) WEIR_RETURN_IF_ERROR(GoOnLookingBack(message, is_end, result));
    if (!fetching_ || look_back_) return false;
    if (!is_end) return true;
    if (split_.from_earliest) split_.landmark = Landmark();
    // This also moves past the markers of transactions and aborted messages, which are never delivered.
    MoveTo(std::max(message.offset, split_.next));
    at_end_ = true;
    return false;
  }

  Status GoOnLookingBack(const rd_kafka_message_t& message, bool is_end, ReadResult& result) {
    if (message.offset < split_.next) {
      if (!is_end) return look_back_->Meet(message) ? OkStatus() : OnOtherLog(message.offset, result);
      // Nothing was read yet, so an open transaction may hide the position.
      if (!split_.landmark) return FetchFromPosition();
      // A new leader may only be late. The fetch goes on once it is not.
      WEIR_ASSIGN_OR_RETURN(const LogBounds log, FindBounds());
      return log.end < split_.next ? OnOffsetGone(result) : OkStatus();
    }
    if (look_back_->misses_message()) {
      const StatusOr<TopicRules> rules = client_.DescribeTopic(split_.place.topic, patience_);
      if (!rules.ok()) return Unavailable("{}", Message(rules.status()));
      if (rules->known && !rules->compacted) return OnOtherLog(split_.landmark->offset, result);
    }
    split_.landmark = look_back_->landmark();
    look_back_.reset();
    return OkStatus();
  }

  Status FetchFromPosition() {
    StopFetching();
    skips_look_back_ = true;
    return OkStatus();
  }

  Status OnError(const rd_kafka_message_t& event, ReadResult& result) {
    if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) return OnOffsetGone(result);
    if (IsDamage(event.err)) return OnDamage(event);
    Status error =
        Annotate(client_.Error(event.err, rd_kafka_message_errstr(&event)), "cannot read " + split_.place.ToString());
    if (IsPermanent(error)) return error;
    if (std::exchange(last_trouble_, event.err) != event.err) result.warnings.emplace_back(Message(error));
    return OkStatus();
  }

  // librdkafka would go on behind the damage. The bytes may have changed on their way, or lie before the position, so
  // they are fetched once more.
  Status OnDamage(const rd_kafka_message_t& event) {
    if (std::exchange(damaged_at_, split_.next) != split_.next) return FetchFromPosition();
    return DataLoss(
        "the batch at offset {} in {} is damaged: {}; have a sound replica lead the partition, or to go on without the "
        "batch, delete the records up to its end and set 'properties.auto.offset.reset' = 'earliest'",
        event.offset, split_.place.ToString(), rd_kafka_message_errstr(&event));
  }

  StatusOr<LogBounds> FindBounds() {
    PartitionOffsets firsts = {{split_.place, kEarliestOffset}};
    PartitionOffsets ends = {{split_.place, kLatestOffset}};
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(firsts, patience_));
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(ends, patience_));
    return LogBounds{firsts[split_.place], ends[split_.place]};
  }

  Status OnOffsetGone(ReadResult& result) {
    StopFetching();
    WEIR_ASSIGN_OR_RETURN(const LogBounds log, FindBounds());
    log_start_ = log.first;
    if (split_.from_earliest) split_.next = log.first;
    if (log.first <= split_.next && split_.next <= log.end) return OkStatus();
    if (split_.next > log.end) {
      return Reset(fmt::format("{} ends at offset {}, and was to be read from {}: {}", split_.place.ToString(), log.end,
                               split_.next, kHowLogsChange),
                   log, result);
    }
    return Reset(fmt::format("offsets {} to {} of {} were deleted before they were read", split_.next,
                             std::min(log.first, split_.stop) - 1, split_.place.ToString()),
                 log, result);
  }

  Status OnOtherLog(int64_t offset, ReadResult& result) {
    StopFetching();
    WEIR_ASSIGN_OR_RETURN(const LogBounds log, FindBounds());
    return Reset(fmt::format("{} no longer holds at offset {} what it held when it was read: {}",
                             split_.place.ToString(), offset, kHowLogsChange),
                 log, result);
  }

  // Does what 'properties.auto.offset.reset' says of a position that the log does not have.
  Status Reset(std::string_view loss, const LogBounds& log, ReadResult& result) {
    if (replays_) return FailedPrecondition("{}", loss);
    const std::string_view reset = consumer_.table().properties.offset_reset();
    if (reset == "none")
      return FailedPrecondition("{}; to go on with what is left, set 'properties.auto.offset.reset' = 'earliest'",
                                loss);
    if (split_.stop != PartitionSplit::kNeverStop) split_.stop = std::min(split_.stop, log.end);
    MoveTo(reset == "earliest" ? log.first : log.end);
    split_.landmark.reset();
    result.warnings.push_back(fmt::format("{}; going on at offset {}", loss, split_.next));
    return OkStatus();
  }

  KafkaConsumer& consumer_;
  KafkaClient& client_;
  rd_kafka_topic_t* const topic_;
  rd_kafka_queue_t* const queue_;
  // The partition is not fetched while its queue holds this much.
  const size_t queue_messages_ = client_.NumericSetting("queued.min.messages");
  const size_t queue_bytes_ = client_.NumericSetting("queued.max.messages.kbytes") * 1000;
  PartitionSplit split_;
  const std::unique_ptr<RecordDecoder> decoder_;
  const Patience patience_;
  const bool replays_;
  std::function<void()> wake_;

  bool fetching_ = false;
  // Present until the fetch has reached the position.
  std::optional<LookBack> look_back_;
  // These two are for the next fetch alone.
  int64_t log_start_ = 0;
  bool skips_look_back_ = false;
  // The topic or the cluster has been away since the fetch began, and may have come back as another.
  bool log_in_doubt_ = false;
  uint64_t outages_ = client_.outages();
  // The position from which damaged bytes last came.
  int64_t damaged_at_ = -1;
  // The broker has said that nothing follows.
  bool at_end_ = false;
  rd_kafka_resp_err_t last_trouble_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::array<rd_kafka_message_t*, kMessagesTakenAtOnce> taken_{};
  size_t taken_count_ = 0;
  size_t next_taken_ = 0;
  size_t messages_in_run_ = 0;
  size_t bytes_in_run_ = 0;
};

class KafkaReader final : public Reader {
 public:
  KafkaReader(std::shared_ptr<const KafkaTable> table, ReadRequest request, bool replays)
      : table_(std::move(table)), request_(std::move(request)), replays_(replays) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    if (!consumer_) {
      WEIR_ASSIGN_OR_RETURN(consumer_, KafkaConsumer::Make(table_));
    }
    WEIR_ASSIGN_OR_RETURN(PartitionSplit partition, PartitionSplit::FromSplit(split));
    WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t* const topic, consumer_->client().Topic(partition.place.topic));
    WEIR_ASSIGN_OR_RETURN(auto decoder, RecordDecoder::Make(*table_, partition.place, request_));
    // What was oldest when the position was stored says nothing of a topic that was made again since.
    if (request_.restored && partition.from_earliest && partition.next < partition.stop) partition.next = 0;
    return std::make_unique<PartitionReader>(*consumer_, topic, std::move(partition), std::move(decoder), replays_);
  }

  void Acknowledge(std::span<const Split> splits) override {
    if (!consumer_ || !table_->properties.commits_offsets()) return;
    PartitionOffsets offsets;
    for (const Split& split : splits) {
      const StatusOr<PartitionSplit> partition = PartitionSplit::FromSplit(split);
      if (partition.ok()) offsets[partition->place] = partition->next;
    }
    if (!offsets.empty()) consumer_->Commit(offsets);
  }

 private:
  const std::shared_ptr<const KafkaTable> table_;
  const ReadRequest request_;
  const bool replays_;
  // Null while the subtask has had no partition.
  std::unique_ptr<KafkaConsumer> consumer_;
};

}  // namespace

std::unique_ptr<Reader> MakeKafkaReader(std::shared_ptr<const KafkaTable> table, const ReadRequest& request,
                                        bool replays) {
  return std::make_unique<KafkaReader>(std::move(table), request, replays);
}

}  // namespace weir
