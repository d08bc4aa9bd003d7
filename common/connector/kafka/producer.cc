#include "common/connector/kafka/producer.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

namespace weir {
namespace {

constexpr size_t kRecordsQueuedAtOnce = 256;

// librdkafka tells empty from null by the pointer. It only reads from it.
void* PointerTo(const std::optional<std::string_view>& bytes) {
  return bytes ? const_cast<char*>(bytes->empty() ? "" : bytes->data()) : nullptr;
}

bool HasMetadata(const KafkaRecord& record) { return record.timestamp != 0 || !record.headers.empty(); }

// Unavailable only if the same call may be made again.
Status TransactionError(rd_kafka_error_t* error) {
  if (error == nullptr) return OkStatus();
  const std::unique_ptr<rd_kafka_error_t, decltype(&rd_kafka_error_destroy)> owned(error, rd_kafka_error_destroy);
  Status status = KafkaError(rd_kafka_error_code(error), rd_kafka_error_string(error));
  if (IsPermanent(status) || rd_kafka_error_is_retriable(error) != 0) return status;
  return absl::AbortedError(status.message());
}

}  // namespace

StatusOr<std::unique_ptr<KafkaProducer>> KafkaProducer::Make(const KafkaTable& table, const Identity& identity,
                                                             const std::atomic<bool>* cancelled) {
  KafkaClientConfig config = {.produces = true,
                              .defaults = {{"batch.size", "524288"},
                                           {"enable.idempotence", "true"},
                                           {"message.max.bytes", "1048576"},
                                           // As Kafka's Java client does.
                                           {"partitioner", "murmur2_random"},
                                           {"queue.buffering.max.kbytes", "32768"},
                                           {"queue.buffering.max.messages", "32768"}},
                              .fixed = {{"delivery.report.only.error", "true"}}};
  if (identity.transactional_id.empty()) {
    config.defaults["message.timeout.ms"] = "120000";
  } else {
    // The second means: as long as a transaction may take.
    config.fixed.insert({{"transactional.id", identity.transactional_id}, {"message.timeout.ms", "0"}});
  }
  if (table.partitioner != "default") config.fixed["sticky.partitioning.linger.ms"] = "0";
  if (table.partitioner == "fixed") config.only_partition = identity.subtask;
  std::unique_ptr<KafkaProducer> producer(new KafkaProducer);
  WEIR_ASSIGN_OR_RETURN(producer->client_, KafkaClient::Make(table.properties, config));
  producer->patience_.cancelled = cancelled;
  producer->id_ = identity.transactional_id;
  return producer;
}

KafkaProducer::~KafkaProducer() {
  constexpr int kAbortTimeout = 1000;
  if (in_transaction_) rd_kafka_error_destroy(rd_kafka_abort_transaction(client_->handle(), kAbortTimeout));
}

size_t KafkaProducer::max_message_bytes() const {
  return std::min(client_->NumericSetting("message.max.bytes"),
                  client_->NumericSetting("queue.buffering.max.kbytes") * 1024);
}

Status KafkaProducer::Greet() {
  Patience patience = kFirstContact;
  patience.cancelled = patience_.cancelled;
  return client_->Persist("reach Kafka", patience, [&](int timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    WEIR_RETURN_IF_ERROR(KafkaError(rd_kafka_metadata(client_->handle(), 0, nullptr, &metadata, timeout)));
    rd_kafka_metadata_destroy(metadata);
    return OkStatus();
  });
}

StatusOr<rd_kafka_topic_t*> KafkaProducer::FindTopic(std::string_view name) {
  // A broker calls a topic unknown while it creates it, too.
  constexpr int kMostDenials = 250;
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second;
  WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t* const topic, client_->Topic(std::string(name)));
  int denials = 0;
  WEIR_RETURN_IF_ERROR(client_->Persist(fmt::format("write to topic '{}'", name), patience_, [&](int timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    WEIR_RETURN_IF_ERROR(KafkaError(rd_kafka_metadata(client_->handle(), 0, topic, &metadata, timeout)));
    const rd_kafka_resp_err_t code = metadata->topic_cnt == 1 ? metadata->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
    rd_kafka_metadata_destroy(metadata);
    if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART || ++denials < kMostDenials) return KafkaError(code);
    return NotFound("there is no such topic, and the broker does not create it; create it, or correct 'topic'");
  }));
  topics_.emplace(name, topic);
  return topic;
}

Status KafkaProducer::Send(std::span<const KafkaRecord> records) {
  while (!records.empty()) {
    WEIR_ASSIGN_OR_RETURN(rd_kafka_topic_t* const topic, FindTopic(records[0].topic));
    WEIR_ASSIGN_OR_RETURN(const size_t queued,
                          HasMetadata(records[0]) ? QueueWithMetadata(topic, records[0]) : QueuePlain(topic, records));
    records = records.subspan(queued);
    if (queued > 0) continue;
    if (patience_.cancelled != nullptr && *patience_.cancelled) return Cancelled("the task was cancelled");
    rd_kafka_poll(client_->handle(), 2);
    WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  }
  return client_->DeliveryError();
}

StatusOr<size_t> KafkaProducer::QueuePlain(rd_kafka_topic_t* topic, std::span<const KafkaRecord> records) {
  std::array<rd_kafka_message_t, kRecordsQueuedAtOnce> messages;
  size_t count = 0;
  for (const KafkaRecord& record : records.first(std::min(records.size(), messages.size()))) {
    if (HasMetadata(record) || !SameBytes(record.topic, records[0].topic)) break;
    messages[count++] = {.payload = PointerTo(record.value),
                         .len = record.value.value_or("").size(),
                         .key = PointerTo(record.key),
                         .key_len = record.key.value_or("").size()};
  }
  // Once the queue is full, it takes none of the later messages, so their order holds.
  const size_t queued =
      rd_kafka_produce_batch(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, messages.data(), count);
  for (size_t i = 0; i < count && queued < count; ++i) WEIR_RETURN_IF_ERROR(Refusal(messages[i].err, records[0].topic));
  return queued;
}

StatusOr<size_t> KafkaProducer::QueueWithMetadata(rd_kafka_topic_t* topic, const KafkaRecord& record) {
  rd_kafka_headers_t* headers = record.headers.empty() ? nullptr : rd_kafka_headers_new(4);
  for (ByteReader reader(record.headers); !reader.rest().empty();) {
    const KafkaHeader header = ReadHeader(reader);
    rd_kafka_header_add(headers, header.name.data(), header.name.size(), PointerTo(header.value),
                        header.value.value_or("").size());
  }
  const rd_kafka_resp_err_t code =
      rd_kafka_producev(client_->handle(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                        RD_KAFKA_VTYPE_KEY, PointerTo(record.key), record.key.value_or("").size(), RD_KAFKA_VTYPE_VALUE,
                        PointerTo(record.value), record.value.value_or("").size(), RD_KAFKA_VTYPE_TIMESTAMP,
                        record.timestamp, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return 1;
  if (headers != nullptr) rd_kafka_headers_destroy(headers);
  WEIR_RETURN_IF_ERROR(Refusal(code, record.topic));
  return 0;
}

Status KafkaProducer::Refusal(int code, std::string_view topic) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__QUEUE_FULL) return OkStatus();
  // An earlier message may be the cause.
  WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  std::array<char, 512> reason{};
  if (code == RD_KAFKA_RESP_ERR__FATAL) code = rd_kafka_fatal_error(client_->handle(), reason.data(), reason.size());
  return Annotate(KafkaError(code, reason.data()), fmt::format("cannot write to topic '{}'", topic));
}

Status KafkaProducer::Flush() {
  // Messages have a timeout of their own.
  const Patience patience = {.limit = kMaxTime, .cancelled = patience_.cancelled};
  WEIR_RETURN_IF_ERROR(client_->Persist(
      "write to Kafka", patience, [&](int timeout) { return KafkaError(rd_kafka_flush(client_->handle(), timeout)); }));
  return client_->DeliveryError();
}

Status KafkaProducer::Fence() {
  return client_->Persist(fmt::format("begin transactions as '{}'", id_), patience_, [&](int timeout) {
    return TransactionError(rd_kafka_init_transactions(client_->handle(), timeout));
  });
}

Status KafkaProducer::Transact(std::string_view records, const std::string& marker_topic, int64_t marker) {
  const std::string action = fmt::format("commit a transaction of '{}'", id_);
  WEIR_RETURN_IF_ERROR(FindTopic(marker_topic).status());
  WEIR_RETURN_IF_ERROR(Annotate(TransactionError(rd_kafka_begin_transaction(client_->handle())), "cannot " + action));
  in_transaction_ = true;
  std::vector<KafkaRecord> part;
  for (ByteReader reader(records); !reader.rest().empty();) {
    ReadRecords(reader, kRecordsQueuedAtOnce, part);
    if (!reader.ok()) return DataLoss("the stored messages of transaction {} of '{}' are cut short", marker, id_);
    WEIR_RETURN_IF_ERROR(Send(part));
  }

  // A group that nobody has joined takes offsets from anyone.
  const std::unique_ptr<rd_kafka_consumer_group_metadata_t, decltype(&rd_kafka_consumer_group_metadata_destroy)> group(
      rd_kafka_consumer_group_metadata_new(id_.c_str()), rd_kafka_consumer_group_metadata_destroy);
  const std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)> offsets(
      rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_list_add(offsets.get(), marker_topic.c_str(), 0)->offset = marker;
  Status status = client_->Persist(action, patience_, [&](int timeout) {
    return TransactionError(
        rd_kafka_send_offsets_to_transaction(client_->handle(), offsets.get(), group.get(), timeout));
  });
  if (status.ok()) {
    status = client_->Persist(action, patience_, [&](int timeout) {
      return TransactionError(rd_kafka_commit_transaction(client_->handle(), timeout));
    });
  }
  in_transaction_ = !status.ok();
  if (!status.ok()) WEIR_RETURN_IF_ERROR(client_->DeliveryError());
  return status;
}

}  // namespace weir
