#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "common/connector/kafka/readers.h"
#include "common/connector/kafka/record_decoder.h"

namespace weir {
namespace {

constexpr size_t kMostBytesInRead = 4 << 20;
// So few that they are still in the cache when they are decoded.
constexpr size_t kMessagesTakenAtOnce = 256;
// Messages wake the reader. This is for the news of an outage.
constexpr int64_t kPartitionRestUs = 500'000;

struct MessageDeleter {
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
};
using MessagePtr = std::unique_ptr<rd_kafka_message_t, MessageDeleter>;

// Has a queue of its own, so that the task chooses which partition to read.
class PartitionReader final : public SplitReader {
 public:
  PartitionReader(std::shared_ptr<KafkaConsumer> consumer, rd_kafka_topic_t* topic, PartitionSplit split,
                  std::unique_ptr<RecordDecoder> decoder)
      : consumer_(std::move(consumer)),
        client_(consumer_->client()),
        topic_(topic),
        queue_(rd_kafka_queue_new(client_.handle())),
        split_(std::move(split)),
        decoder_(std::move(decoder)) {}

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
    consumer_->TakeWarnings(result.warnings);
    size_t messages = 0;
    size_t bytes = 0;
    while (!ended() && std::max(messages, decoder_->rows()) < max_rows && bytes < kMostBytesInRead) {
      if (!fetching_) WEIR_RETURN_IF_ERROR(StartFetching());
      const MessagePtr message = Take();
      if (!message) {
        result.ready_at_us = SteadyMicros() + kPartitionRestUs;
        break;
      }
      ++messages;
      bytes += message->len + message->key_len;
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) [[unlikely]] {
        WEIR_RETURN_IF_ERROR(OnEvent(*message, result));
        continue;
      }
      if (message->offset < split_.stop) WEIR_RETURN_IF_ERROR(decoder_->Add(*message, result));
      MoveTo(message->offset + 1);
      at_end_ = false;
    }
    decoder_->Finish(result);
    KeepFetching(messages, bytes, result.ready_at_us != 0);
    result.ended = ended();
    result.pace = at_end_ ? ReadResult::Pace::kSteady : ReadResult::Pace::kBehind;
    result.lag = Lag();
    return result;
  }

  Status Skip(uint64_t rows) override {
    StopFetching();
    MoveTo(split_.next + static_cast<int64_t>(rows));
    return ended() ? OkStatus() : StartFetching();
  }

  [[nodiscard]] Split Remaining() const override { return split_.ToSplit(); }

 private:
  [[nodiscard]] bool ended() const { return split_.next >= split_.stop; }

  void MoveTo(int64_t offset) {
    split_.next = std::min(offset, split_.stop);
    split_.from_earliest = false;
  }

  Status StartFetching() {
    if (rd_kafka_consume_start_queue(topic_, split_.place.partition, split_.next, queue_) != 0)
      return Annotate(KafkaError(rd_kafka_last_error()), "cannot read " + split_.place.ToString());
    fetching_ = true;
    return OkStatus();
  }

  // librdkafka drops what is still in the queue.
  void StopFetching() {
    while (next_taken_ < taken_count_) rd_kafka_message_destroy(taken_[next_taken_++]);
    if (std::exchange(fetching_, false)) rd_kafka_consume_stop(topic_, split_.place.partition);
    at_end_ = false;
  }

  MessagePtr Take() {
    if (next_taken_ == taken_count_) {
      next_taken_ = 0;
      taken_count_ = std::max<ssize_t>(rd_kafka_consume_batch_queue(queue_, 0, taken_.data(), taken_.size()), 0);
    }
    return MessagePtr(next_taken_ < taken_count_ ? taken_[next_taken_++] : nullptr);
  }

  // The queue can have been full only if much was taken since it was last empty.
  void KeepFetching(size_t messages, size_t bytes, bool empty) {
    messages_in_run_ += messages;
    bytes_in_run_ += bytes;
    if (messages > 0 && (messages_in_run_ >= queue_messages_ / 4 || bytes_in_run_ >= queue_bytes_ / 4)) client_.Nudge();
    if (empty) messages_in_run_ = bytes_in_run_ = 0;
  }

  [[nodiscard]] uint64_t Lag() const {
    if (at_end_ || ended() || split_.from_earliest) return 0;
    return std::max<int64_t>(std::min(consumer_->EndOf(split_.place), split_.stop) - split_.next, 0);
  }

  Status OnEvent(const rd_kafka_message_t& event, ReadResult& result) {
    if (event.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) return OnOffsetGone(result);
    // This also moves past the markers of transactions and aborted messages, which are never delivered.
    if (event.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      MoveTo(std::max(event.offset, split_.next));
      at_end_ = true;
      return OkStatus();
    }
    Status error =
        Annotate(KafkaError(event.err, rd_kafka_message_errstr(&event)), "cannot read " + split_.place.ToString());
    // After damaged bytes, librdkafka may go on behind them.
    if (IsPermanent(error) || event.err == RD_KAFKA_RESP_ERR__BAD_MSG) return error;
    if (std::exchange(last_trouble_, event.err) != event.err) result.warnings.emplace_back(Message(error));
    // A topic that is deleted has no backlog.
    at_end_ |= event.err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || event.err == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    return OkStatus();
  }

  Status OnOffsetGone(ReadResult& result) {
    StopFetching();
    PartitionOffsets firsts = {{split_.place, kEarliestOffset}};
    PartitionOffsets ends = {{split_.place, kLatestOffset}};
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(firsts, kFirstContact));
    WEIR_RETURN_IF_ERROR(client_.FindOffsets(ends, kFirstContact));
    const int64_t first = firsts[split_.place];
    const int64_t end = ends[split_.place];
    if (first <= split_.next && split_.next <= end) return OkStatus();
    if (split_.from_earliest) {
      split_.next = first;
      return OkStatus();
    }
    const std::string loss = split_.next < first
                                 ? fmt::format("offsets {} to {} of {} were deleted before they were read", split_.next,
                                               std::min(first, split_.stop) - 1, split_.place.ToString())
                                 : fmt::format("{} ends at offset {}, and was to be read from {}",
                                               split_.place.ToString(), end, split_.next);
    const std::string_view reset = consumer_->table().properties.offset_reset();
    if (reset == "none")
      return FailedPrecondition("{}; to go on with what is left, set 'properties.auto.offset.reset' = 'earliest'",
                                loss);
    MoveTo(reset == "earliest" ? first : end);
    result.warnings.push_back(fmt::format("{}; going on at offset {}", loss, split_.next));
    return OkStatus();
  }

  const std::shared_ptr<KafkaConsumer> consumer_;
  KafkaClient& client_;
  rd_kafka_topic_t* const topic_;
  rd_kafka_queue_t* const queue_;
  // The partition is not fetched while its queue holds this much.
  const size_t queue_messages_ = client_.NumericSetting("queued.min.messages");
  const size_t queue_bytes_ = client_.NumericSetting("queued.max.messages.kbytes") * 1000;
  PartitionSplit split_;
  const std::unique_ptr<RecordDecoder> decoder_;
  std::function<void()> wake_;

  bool fetching_ = false;
  // The broker has said that nothing follows.
  bool at_end_ = false;
  rd_kafka_resp_err_t last_trouble_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::array<rd_kafka_message_t*, kMessagesTakenAtOnce> taken_{};
  size_t taken_count_ = 0;
  size_t next_taken_ = 0;
  size_t messages_in_run_ = 0;
  size_t bytes_in_run_ = 0;
};

}  // namespace

StatusOr<std::unique_ptr<SplitReader>> OpenPartitionReader(std::shared_ptr<KafkaConsumer> consumer,
                                                           PartitionSplit split, const ReadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t* const topic, consumer->client().Topic(split.place.topic));
  WEIR_ASSIGN_OR_RETURN(auto decoder, RecordDecoder::Make(consumer->table(), split.place, request));
  return std::make_unique<PartitionReader>(std::move(consumer), topic, std::move(split), std::move(decoder));
}

}  // namespace weir
